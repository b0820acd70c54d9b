"""Decides whether a window can be scored, and names the obstacle when it cannot."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from detector.face.geometry import mouth_opening
from detector.features import Features, Sight
from detector.units import FPS, WINDOW_FRAMES, Array
from streaming.hints import HintCode

MIN_MEDIA_SECONDS = 2.5
MIN_SPEECH_SECONDS = 1.6
RECENT_FRAMES = 2 * FPS  # a pause for breath is shorter
MIN_RECENT_SPEECH_FRAMES = 5
MIN_VISIBLE_SHARE = 0.6
MIN_FRAME_RATE = 11.5
MAX_LOST_VOICE_SHARE = 0.25
MIN_MOUTH_MOTION = 0.006  # standard deviation of the opening over a second
MIN_FACE_MOTION = 0.0003  # mean step of the landmarks, in face radii
FROZEN_SHARE = 0.75  # of the frames: a key frame changes even a frozen picture

_SIGHT_HINTS = {
    Sight.NO_PICTURE: HintCode.POOR_CONNECTION,
    Sight.NO_FACE: HintCode.NO_FACE,
    Sight.SECOND_FACE: HintCode.MULTIPLE_FACES,
    Sight.TOO_SMALL: HintCode.FACE_TOO_SMALL,
    Sight.TOO_DARK: HintCode.TOO_DARK,
    Sight.TURNED_AWAY: HintCode.FACE_TURNED,
}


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


def obstacle(window: Features, speech: Array) -> HintCode | None:
    """Looks at the newest media above all: old speech must not vouch for what is there now."""
    if len(window) <= FPS:
        return HintCode.LISTENING  # the tracks of a call seldom start together
    found = picture_obstacle(window[-FPS:]) or sound_obstacle(
        window[-RECENT_FRAMES:], speech[-RECENT_FRAMES:]
    )
    if found:
        return found
    if len(window) < MIN_MEDIA_SECONDS * FPS or speech.sum() < MIN_SPEECH_SECONDS * FPS:
        return HintCode.LISTENING
    return None


def picture_obstacle(features: Features) -> HintCode | None:
    sight, visible = features.sight, features.visible
    if (sight == Sight.NO_PICTURE).all():
        return HintCode.NO_VIDEO if features.heard.any() else HintCode.NO_MEDIA
    if (sight == Sight.SECOND_FACE).any():
        return HintCode.MULTIPLE_FACES
    if visible.mean() < MIN_VISIBLE_SHARE:
        return _SIGHT_HINTS[Sight(int(np.bincount(sight[~visible]).argmax()))]
    steps = np.diff(features.landmarks[visible].astype(np.float32), axis=0)
    if np.quantile(np.abs(steps).mean((1, 2)), FROZEN_SHARE) < MIN_FACE_MOTION:
        return HintCode.FROZEN_VIDEO
    if (sight[visible] == Sight.TRACKED).mean() * FPS < MIN_FRAME_RATE:
        return HintCode.LOW_FRAME_RATE
    return None


def sound_obstacle(features: Features, speech: Array) -> HintCode | None:
    if not features.heard.any():
        return HintCode.NO_AUDIO
    if features.voice.sum() < MIN_RECENT_SPEECH_FRAMES:
        return HintCode.NO_SPEECH
    # Gaps count only within a voice: Opus may send nothing during a silence.
    if (features.voice & ~features.heard).mean() > MAX_LOST_VOICE_SHARE:
        return HintCode.POOR_CONNECTION
    if speech.sum() < MIN_RECENT_SPEECH_FRAMES:
        return HintCode.MOUTH_STILL
    return None


def _sum_around(values: Array) -> Array:
    """For each frame, the sum over the second that is centred on it."""
    total: Array = sliding_window_view(np.pad(values, FPS // 2), FPS).sum(1, dtype=np.float64)
    return total
