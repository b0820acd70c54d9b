"""Talking-head clips with no real person in them, for tests and the demo."""

from streaming.synthetic.clip import video_frames, write_clip
from streaming.synthetic.persona import OWNER, STRANGER, Persona
from streaming.synthetic.speech import voice_samples

__all__ = ["OWNER", "STRANGER", "Persona", "video_frames", "voice_samples", "write_clip"]
