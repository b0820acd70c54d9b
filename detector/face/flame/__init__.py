"""The optional FLAME model as the expression basis."""
