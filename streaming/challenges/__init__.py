"""Spoken digits that show a caller to be live."""
