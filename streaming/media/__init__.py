"""Decoded pictures and sound with their times, from a call or a file."""
