"""Media that a program sends over a WebSocket, such as a meeting bot."""
