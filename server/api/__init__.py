"""The HTTP and WebSocket interface. Only this package knows status codes."""
