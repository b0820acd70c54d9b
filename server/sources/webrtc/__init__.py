"""WebRTC, by aiortc: the caller as a source, and the connections of viewers and of the agent."""
