"""The folder of tracked features: `<person>/<file>.<variant>.safetensors`."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from detector.errors import MienError
from detector.features import Features
from detector.units import FPS, Array
from streaming.gate import speech_frames

SUFFIX = ".safetensors"


@dataclass(frozen=True)
class CachedClip:
    person: str
    features: Features
    speech: Array


def cache_path(cache: Path, source: Path, variant: str) -> Path:
    return cache / f"{source}.{variant}{SUFFIX}"


class FeatureCache:
    """Reads one clip at a time, and leaves out those with under a second of speech."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._paths = sorted(folder.glob(f"*/**/*{SUFFIX}"))
        if not self._paths:
            raise MienError("no_features", f"{folder} holds no features. Run `mien track` first.")

    def __iter__(self) -> Iterator[CachedClip]:
        for path in self._paths:
            person = path.relative_to(self._folder).parts[0]
            features = Features.from_bytes(path.read_bytes())
            speech = speech_frames(features)
            if speech.sum() >= FPS:
                yield CachedClip(person, features, speech)
