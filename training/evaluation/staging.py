"""Calls that no corpus holds, put together from its clips' features."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from detector.features import Features
from detector.measures.speech import speech_frames
from detector.units import FPS, WINDOW_FRAMES

TAKEOVER_AT_SECONDS = 10
INTRUDER_SECONDS = (10, 15)  # at least, and at most
MIN_DUB_FRAMES = 3 * FPS
MAX_DUB_FRAMES = 16 * FPS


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
    return replace(clip, **sound)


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
