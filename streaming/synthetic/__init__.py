"""Talking-head clips with no real person in them, for tests and the demo."""

from detector.units import SAMPLE_RATE
from streaming.synthetic.clip import write_clip
from streaming.synthetic.persona import OWNER, STRANGER, Persona
from streaming.synthetic.scene import video_frames
from streaming.synthetic.voice import voice_samples

__all__ = [
    "OWNER",
    "SAMPLE_RATE",
    "STRANGER",
    "Persona",
    "video_frames",
    "voice_samples",
    "write_clip",
]
