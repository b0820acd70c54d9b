"""What the checks know of an enrolled person, and how it is stored."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from safetensors import numpy as safetensors

from detector.units import Array

Enrolled: TypeAlias = Mapping[str, Any]  # one check's arrays and numbers, by name

# mien 0.1 stored every value under its bare name.
_FIRST_OWNERS = {
    **dict.fromkeys(
        ("adapter", "held_out_gains", "stranger_gain", "motion", "motion_spread"),
        "talking_identity.v1",
    ),
    "shape": "face_shape.v1",
    "mouth": "mouth_texture.v1",
    "sync": "lip_sync.v1",
    "cues": "generated_face.v1",
    "face": "face_match.v1",
    "fingerprint": "replay.v1",
}


@dataclass(frozen=True)
class Reference:
    by_check: Mapping[str, Enrolled]  # by `Check.key`, which holds the check's version
    sharpness: float
    flame_shape: Array | None = None  # held in every fit of this person, on a FLAME checkpoint

    def to_bytes(self) -> bytes:
        values: dict[str, Any] = {"sharpness": self.sharpness, "flame_shape": self.flame_shape}
        for key, enrolled in self.by_check.items():
            values |= {f"{key}/{name}": value for name, value in enrolled.items()}
        return safetensors.save({name: np.array(x) for name, x in values.items() if x is not None})

    @classmethod
    def from_bytes(cls, content: bytes) -> "Reference":
        by_check: dict[str, dict[str, Any]] = defaultdict(dict)
        for path, array in safetensors.load(content).items():
            key, _, name = path.rpartition("/")
            by_check[key or _FIRST_OWNERS.get(name, "")][name] = (
                array if array.ndim else array.item()
            )
        shared = by_check.pop("")
        return cls(dict(by_check), **shared)
