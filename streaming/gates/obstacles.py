"""Decides whether a window can be scored, and names the obstacle when it cannot."""

import numpy as np

from detector.features import Features, Sight
from detector.measures.speech import MIN_FRAME_RATE
from detector.units import FPS, Array
from streaming.hints import HintCode

MIN_MEDIA_SECONDS = 2.5
MIN_SPEECH_SECONDS = 1.6
RECENT_FRAMES = 2 * FPS  # a pause for breath is shorter
MIN_RECENT_SPEECH_FRAMES = 5
MIN_VISIBLE_SHARE = 0.6
MAX_LOST_VOICE_SHARE = 0.25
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
    sight = features.sight
    visible = features.visible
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
