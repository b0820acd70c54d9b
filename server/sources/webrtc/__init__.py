"""WebRTC: offers and answers, the peer of a call, and sender reports."""
