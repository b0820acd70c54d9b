"""Recognises spoken digits."""
