"""The pictures and recordings that a session asks to keep."""
