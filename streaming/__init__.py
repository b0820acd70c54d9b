"""The one path that files and calls take from media to a verdict."""
