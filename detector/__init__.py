"""Faces and voices in, evidence of identity out."""
