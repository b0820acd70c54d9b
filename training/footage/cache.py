"""The folder of tracked features.

A video becomes `<person>/<file>.<minute>.<variant>.safetensors`, and last of all a manifest,
`<person>/<file>.json`. Only what a manifest lists is ever read.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ValidationError

from common.errors import MienError
from detector.features import FEATURES_VERSION, OLDEST_READABLE_FEATURES, Features
from detector.measures.speech import speech_frames
from detector.units import FPS, Array


class Manifest(BaseModel):
    version: int = FEATURES_VERSION
    files: list[str]
    minutes_with_a_stranger: int

    @classmethod
    def read(cls, path: Path) -> "Manifest | None":
        """The manifest, or None where there is none of features that this version reads."""
        try:
            manifest = cls.model_validate_json(path.read_bytes())
        except (FileNotFoundError, ValidationError):
            return None
        return (
            manifest if OLDEST_READABLE_FEATURES <= manifest.version <= FEATURES_VERSION else None
        )


@dataclass(frozen=True)
class CachedClip:
    person: str
    features: Features
    speech: Array


@dataclass(frozen=True)
class FeatureCache:
    """Reads one clip at a time, person by person, less those with under a second of speech."""

    files: dict[str, list[Path]]  # by person

    @classmethod
    def open(cls, folder: Path) -> "FeatureCache":
        files: dict[str, list[Path]] = defaultdict(list)
        for path in sorted(folder.glob("**/*.json")):
            if (manifest := Manifest.read(path)) and manifest.files:
                person = path.relative_to(folder).parts[0]
                files[person] += map(path.with_name, manifest.files)
        if not files:
            raise MienError("no_features", f"{folder} holds no features. Run `mien track` first.")
        return cls(dict(files))

    def of(self, people: Sequence[str], max_files: int | None = None) -> "FeatureCache":
        return FeatureCache({person: self.files[person][:max_files] for person in people})

    def __iter__(self) -> Iterator[CachedClip]:
        for person, paths in self.files.items():
            for path in paths:
                features = Features.from_bytes(path.read_bytes())
                speech = speech_frames(features)
                if speech.sum() >= FPS:
                    yield CachedClip(person, features, speech)
