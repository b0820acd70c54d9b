"""Fits the probes and the fusion to the trials of an evaluation."""
