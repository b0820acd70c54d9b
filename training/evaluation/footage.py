"""Tracks each clip once for each degradation, and keeps the features on disk."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from common.errors import MienError
from common.files import digest_of, write_whole
from detector.checks.catalogue import EXTRACTORS
from detector.face.closeups import has_face_encoder
from detector.features import FEATURES_VERSION, Features
from detector.runtime import Runner
from streaming.features.stream import seconds_of
from streaming.media.file_source import MediaFile
from training.footage.degradation import Degradation


@dataclass(frozen=True)
class Footage:
    runner: Runner
    cache: Path

    @cached_property
    def encodes_faces(self) -> bool:
        return has_face_encoder(self.runner)

    def features(
        self, video: Path, degradation: Degradation, max_seconds: int | None = None
    ) -> Features:
        recipe = f"{FEATURES_VERSION} {digest_of(video)} {degradation} {max_seconds}"
        recipe += "".join(f" {extractor.key()}" for extractor in EXTRACTORS)
        recipe += " with faces" if self.encodes_faces else ""
        path = self.cache / f"{hashlib.sha256(recipe.encode()).hexdigest()[:32]}.safetensors"
        if path.is_file():
            return Features.from_bytes(path.read_bytes())
        recording = degradation.apply(MediaFile(video))
        seconds = list(islice(seconds_of(recording, self.runner), max_seconds))
        if not seconds:
            raise MienError("too_little_speech", f"{video.name} is empty.")
        features = Features.join(seconds)
        write_whole(path, features.to_bytes())
        return features
