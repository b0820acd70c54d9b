"""What the checks know of an enrolled person."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from safetensors import numpy as safetensors

from detector.units import Array


@dataclass(frozen=True)
class Reference:
    adapter: Array
    held_out_gains: Array  # what an adapter gains on the owner's segments that it never saw
    stranger_gain: float
    shape: Array
    motion: Array
    motion_spread: float  # the mean distance from it of the enrolment's own stretches
    sync: float
    mouth: Array
    sharpness: float
    flame_shape: Array | None = None  # held in every fit of this person, on a FLAME checkpoint
    face: Array | None = None  # None if the face encoder saw none of the clips
    fingerprint: Array | None = None  # of the clips, end to end
    cues: Array | None = None  # None if it was fitted before mien measured them

    def to_bytes(self) -> bytes:
        return safetensors.save({k: np.array(x) for k, x in vars(self).items() if x is not None})

    @classmethod
    def from_bytes(cls, content: bytes) -> "Reference":
        arrays = safetensors.load(content)
        values: dict[str, Any] = {name: x if x.ndim else x.item() for name, x in arrays.items()}
        return cls(**values)
