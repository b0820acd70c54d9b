"""What `mien train-voice` learns: the directions in which people's voices differ."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from safetensors import numpy as safetensors

from detector.units import Array

SHIPPED = Path(__file__).with_name("voices.safetensors")


@dataclass(frozen=True)
class VoiceSpace:
    """A map of the voice encoder's output that leaves out most of the microphone and the room."""

    centre: Array  # [256]
    axes: Array  # [256,D]

    def likeness(self, voices: Array, other: Array) -> Array:
        """The cosine between each of the voices and the other. Strangers are at 0 on average."""
        cosines: Array = self._direction(voices) @ self._direction(other)
        return cosines

    def to_bytes(self) -> bytes:
        return safetensors.save({k: np.ascontiguousarray(x, "f4") for k, x in vars(self).items()})

    def _direction(self, voices: Array) -> Array:
        placed = (voices - self.centre) @ self.axes
        unit: Array = placed / np.linalg.norm(placed, axis=-1, keepdims=True)
        return unit


@cache
def shipped_space() -> VoiceSpace:
    return VoiceSpace(**safetensors.load_file(SHIPPED))
