"""The clips of an evaluation: tracked once and kept on disk, and staged into calls."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np

from common.errors import MienError
from common.files import digest_of, write_whole
from detector.checks.catalogue import EXTRACTORS
from detector.face.closeups import has_face_encoder
from detector.features import FEATURES_VERSION, Features
from detector.measures.speech import Loudness, speech_frames
from detector.runtime import Runner
from detector.units import FPS, WINDOW_FRAMES
from streaming.features.stream import seconds_of
from streaming.media.file_source import MediaFile
from training.footage.degradation import Degradation

TAKEOVER_AT_SECONDS = 10
INTRUDER_SECONDS = (10, 15)  # at least, and at most
MIN_DUB_FRAMES = 3 * FPS
MAX_DUB_FRAMES = 16 * FPS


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


def joined(clips: Sequence[Features]) -> Features | None:
    """The clips that are shorter than a window, where there are several."""
    short = [clip for clip in clips if len(clip) < WINDOW_FRAMES]
    return Features.join(short) if len(short) > 1 else None


def dubbed(clip: Features) -> Features | None:
    """The person's picture under their own voice, saying something else."""
    clip = clip[:MAX_DUB_FRAMES]
    if len(clip) < MIN_DUB_FRAMES:
        return None
    sound = {x: np.roll(vars(clip)[x], len(clip) // 2, 0) for x in ("audio", "heard", "voice")}
    loudness = np.roll(Loudness.rows(clip), len(clip) // 2)
    return replace(clip, **sound, extracted={**clip.extracted, Loudness.key(): loudness})


def takeover(owner: Sequence[Features], intruder: Sequence[Features]) -> Features | None:
    least, most = INTRUDER_SECONDS
    if min(sum(map(len, owner)) / TAKEOVER_AT_SECONDS, sum(map(len, intruder)) / least) < FPS:
        return None
    before = Features.join(owner)[: TAKEOVER_AT_SECONDS * FPS]
    return Features.join([before, Features.join(intruder)[: most * FPS]])


def first_speech(clips: Sequence[Features], seconds: float) -> list[Features]:
    """The clips, ended once they hold that much speech."""
    kept: list[Features] = []
    wanted = round(seconds * FPS)
    for clip in clips:
        spoken = np.flatnonzero(speech_frames(clip))
        if len(spoken) > wanted + FPS:
            # A second more, as the frames at a cut may no longer count as speech.
            return [*kept, clip[: spoken[wanted + FPS]]]
        kept.append(clip)
        wanted -= len(spoken)
        if wanted <= 0:
            break
    return kept
