"""How an uploaded file is scored in place of a call."""
