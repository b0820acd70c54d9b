"""Finds one person among the faces of a meeting, and follows them."""
