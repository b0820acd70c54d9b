"""Finds the frames in which the person in view is speaking."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from detector.face.geometry import mouth_opening
from detector.features import Extractor, Features, RawSecond, Sight
from detector.units import FPS, WINDOW_FRAMES, Array

MIN_FRAME_RATE = 8.5
MIN_MOUTH_MOTION = 0.006  # standard deviation of the opening over a second
SILENT_POWER = 1e-10  # 100 dB under full scale


class Loudness(Extractor):
    """Each frame's sound level, in decibels over silence."""

    name = "loudness"
    shape = ()
    is_by_frame = True
    reads_sound = True

    def extract(self, second: RawSecond) -> Array:
        power = second.samples.reshape(FPS, -1).var(1)
        decibels: Array = 10 * np.log10(1 + power / SILENT_POWER)
        return decibels


def speech_frames(features: Features) -> Array:
    """Where a voice is heard and the mouth moves. The voice detector alone falls for a chord."""
    visible = features.visible
    opening = np.where(visible, mouth_opening(features.landmarks), 0)
    seen = _sum_around(visible).clip(1)
    variance = _sum_around(opening**2) / seen - (_sum_around(opening) / seen) ** 2
    moves = variance > MIN_MOUTH_MOTION**2
    frame_rate = FPS * _sum_around(features.sight == Sight.TRACKED) / seen
    speech: Array = (
        features.voice & features.heard & visible & moves & (frame_rate >= MIN_FRAME_RATE)
    )
    return speech


def near_speech(speech: Array) -> Array:
    """The frames within half a second of speech. Filters and delays reach no further."""
    near: Array = _sum_around(speech) > 0
    return near


def share_around(speech: Array) -> Array:
    """For each frame, the share of the second around it that is speech."""
    return _sum_around(speech) / FPS


def without_pauses(features: Features) -> Features:
    """Cuts each pause down to a second, so that short answers read as unbroken speech does."""
    speech = speech_frames(features)
    # The jump at a cut is no moving mouth, so nothing more may count as speech.
    return replace(features, voice=speech)[near_speech(speech)]


def spoken_stretches(
    features: Features, frames: int = WINDOW_FRAMES
) -> Iterator[tuple[Features, Array]]:
    """Cuts a clip into parts of equal speech, about `frames` each. Gives each with its mask."""
    speech = speech_frames(features)
    spoken = np.flatnonzero(speech)
    for part in np.array_split(spoken, max(1, round(len(spoken) / frames))):
        if len(part):
            span = slice(part[0], part[-1] + 1)
            yield features[span], speech[span]


def speech_seconds(clips: Sequence[Features]) -> float:
    return float(sum(speech_frames(clip).sum() for clip in clips) / FPS)


def _sum_around(values: Array) -> Array:
    """For each frame, the sum over the second that is centred on it."""
    total: Array = sliding_window_view(np.pad(values, FPS // 2), FPS).sum(1, dtype=np.float64)
    return total
