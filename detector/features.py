"""What mien keeps of a recording. No trained weight of ours goes into it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import ClassVar, NamedTuple

import numpy as np
from safetensors import numpy as safetensors

from detector.runtime import Runner
from detector.units import Array

# Raise it when the tracked arrays change, or to advise people that a new clip would add to theirs.
FEATURES_VERSION = 4
OLDEST_READABLE_FEATURES = 3  # raise it when older tracked arrays can no longer be compared

_TRACKED = ("landmarks", "placement", "sight", "audio", "heard", "voice", "has_mouth")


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
    TOO_BRIGHT = 8


@dataclass(frozen=True)
class Features:
    """What was tracked in each frame, at 25 frames a second, and what the checks extracted."""

    landmarks: Array  # float16 [T,468,3]: centred, with a root-mean-square radius of one
    placement: Array  # float32 [T,3]: that centre's x and y, and that radius, in pixels
    sight: Array  # uint8 [T]
    audio: Array  # float16 [T,384]: the audio encoder's output
    heard: Array  # bool [T]: sound arrived, be it silence
    voice: Array  # bool [T]
    has_mouth: Array  # bool [T]: the frame was taken as a `Still`
    # By `Extractor.key`. Each has a row for every frame, or else for every still.
    extracted: Mapping[str, Array] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.sight)

    def __getitem__(self, frames: slice | Array) -> "Features":
        """A stretch, or the frames that a mask marks."""
        stills = frames[self.has_mouth] if isinstance(frames, np.ndarray) else self._stills(frames)
        return self._of(
            {
                name: rows[frames if len(rows) == len(self) else stills]
                for name, rows in self._arrays().items()
            }
        )

    @property
    def visible(self) -> Array:
        """The frames whose landmarks can be trusted."""
        return self.sight <= Sight.BRIDGED

    def without_speech(self, frames: Array) -> "Features":
        """As if nothing had been said in the frames that this mask marks."""
        kept = ~frames[self.has_mouth]
        return replace(
            self,
            voice=self.voice & ~frames,
            has_mouth=self.has_mouth & ~frames,
            extracted={
                key: rows if len(rows) == len(self) else rows[kept]
                for key, rows in self.extracted.items()
            },
        )

    @classmethod
    def join(cls, parts: Sequence["Features"]) -> "Features":
        """End to end, with the extracted features that all of them have."""
        arrays = [part._arrays() for part in parts]
        shared = [name for name in arrays[0] if all(name in other for other in arrays)]
        return cls._of({name: np.concatenate([own[name] for own in arrays]) for name in shared})

    def to_bytes(self) -> bytes:
        return safetensors.save(self._arrays())

    @classmethod
    def from_bytes(cls, content: bytes) -> "Features":
        return cls._of(safetensors.load(content))

    def _stills(self, frames: slice) -> slice:
        start, stop, _ = frames.indices(len(self))
        return slice(self.has_mouth[:start].sum(), self.has_mouth[:stop].sum())

    def _arrays(self) -> dict[str, Array]:
        return {**{name: getattr(self, name) for name in _TRACKED}, **self.extracted}

    @classmethod
    def _of(cls, arrays: dict[str, Array]) -> "Features":
        return cls(**{name: arrays.pop(name) for name in _TRACKED}, extracted=arrays)


class Still(NamedTuple):
    """The frame of a spoken second in which the mouth is most open. It shows teeth and tongue."""

    picture: Array  # RGB
    landmarks: Array  # in the picture's pixels


class RawSecond(NamedTuple):
    """One second of pictures and sound. It is dropped once the features are extracted."""

    samples: Array
    voice: Array  # this and the next two have an entry for each frame
    landmarks: Sequence[Array]
    crops: Sequence[Array | None]  # from `crop_face`, where the face can be used
    stills: Sequence[Still]  # one at most


class Extractor:
    """Measures one feature in the raw media. Each call or file gets an instance of its own."""

    name: ClassVar[str]
    version: ClassVar[int] = 1  # raise it when the same video would give other values
    shape: ClassVar[tuple[int, ...]]  # of one row
    dtype: ClassVar[type] = np.float16
    is_by_frame: ClassVar[bool] = False  # or else it has a row for each still
    reads_sound: ClassVar[bool] = False  # and no picture, so it can be run again on other sound

    def __init__(self, runner: Runner) -> None:
        self._runner = runner

    def extract(self, second: RawSecond) -> Iterable[Array | float]:
        """Gives the second's rows. A row of zeros means that nothing was measured."""
        raise NotImplementedError

    def measure(self, second: RawSecond) -> Array:
        """The second's rows, as they are stored."""
        return np.array([*self.extract(second)], self.dtype).reshape(-1, *self.shape)

    @classmethod
    def key(cls) -> str:
        """The name under which it is stored."""
        return cls.name if cls.version == 1 else f"{cls.name}.v{cls.version}"

    @classmethod
    def rows(cls, features: Features) -> Array:
        """All zeros if the features were stored without this version of it."""
        if (found := features.extracted.get(cls.key())) is not None:
            return found
        count = len(features) if cls.is_by_frame else features.has_mouth.sum()
        return np.zeros((count, *cls.shape), cls.dtype)
