"""The routes, one resource to a file."""
