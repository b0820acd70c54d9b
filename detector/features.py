"""What mien keeps of a recording. No trained weight of ours goes into it."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from enum import IntEnum

import numpy as np
from safetensors import numpy as safetensors

from detector.units import FACE_VALUES, FLOW_SHAPE, Array

FEATURES_VERSION = 4  # raise it whenever the same video would give other features
OLDEST_READABLE_FEATURES = 3  # raise it when older features can no longer be fitted or compared


class Sight(IntEnum):
    """What one frame showed. The numbers are stored."""

    TRACKED = 0
    BRIDGED = 1  # no picture of its own: interpolated between two close ones
    NO_PICTURE = 2
    NO_FACE = 3
    SECOND_FACE = 4
    TOO_SMALL = 5
    TOO_DARK = 6
    TURNED_AWAY = 7


@dataclass(frozen=True)
class Features:
    """One row a frame, at 25 frames a second, but for the last three."""

    landmarks: Array  # float16 [T,468,3]: centred, with a root-mean-square radius of one
    placement: Array  # float32 [T,3]: that centre's x and y, and that radius, in pixels
    sight: Array  # uint8 [T]
    audio: Array  # float16 [T,384]: the audio encoder's output
    heard: Array  # bool [T]: sound arrived, be it silence
    voice: Array  # bool [T]
    flow: Array  # float16 [T,17,30]: from `FlowMeter`. Zeros where it did not measure
    has_mouth: Array  # bool [T]: at most one frame a second
    mouths: Array  # float16 [has_mouth.sum(),3,384]: the mouth encoder's output
    sharpness: Array  # float32 [has_mouth.sum()]: of the eyes, in those frames
    faces: Array  # float16 [has_mouth.sum(),128]: the face encoder's output, or zeros

    def __len__(self) -> int:
        return len(self.sight)

    def __getitem__(self, frames: slice) -> "Features":
        start, stop, _ = frames.indices(len(self))
        mouths = slice(self.has_mouth[:start].sum(), self.has_mouth[:stop].sum())
        return Features(
            **{
                name: rows[mouths if name in ("mouths", "sharpness", "faces") else frames]
                for name, rows in vars(self).items()
            }
        )

    @property
    def visible(self) -> Array:
        """The frames whose landmarks can be trusted."""
        return self.sight <= Sight.BRIDGED

    @classmethod
    def join(cls, parts: Sequence["Features"]) -> "Features":
        return cls(
            *(
                np.concatenate([getattr(part, field.name) for part in parts])
                for field in fields(cls)
            )
        )

    def to_bytes(self) -> bytes:
        return safetensors.save(vars(self))

    @classmethod
    def from_bytes(cls, content: bytes) -> "Features":
        arrays = safetensors.load(content)
        arrays.setdefault("faces", np.zeros((len(arrays["mouths"]), FACE_VALUES), np.float16))
        arrays.setdefault("flow", np.zeros((len(arrays["sight"]), *FLOW_SHAPE), np.float16))
        return cls(**arrays)
