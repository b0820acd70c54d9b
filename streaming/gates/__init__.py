"""Which frames and windows may be scored."""
