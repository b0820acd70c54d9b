"""The HTTP and WebSocket API, and the sessions, calls and reports behind it."""
