"""The HTTP API, WebRTC peers, sessions and the command line."""
