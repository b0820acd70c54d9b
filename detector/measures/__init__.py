"""Measurements on a stretch of features that several checks share."""
