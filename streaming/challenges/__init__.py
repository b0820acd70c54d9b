"""Spoken digits and head movements that show a caller to be live."""
