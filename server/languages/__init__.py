"""The languages and the look in which callers and invitees see mien."""
