"""The ways in which a call's media reaches the server."""
