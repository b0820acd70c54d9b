"""Scoring on other machines. Only `workers` and `cluster` import Ray."""
