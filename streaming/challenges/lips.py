"""Whether the lips in the picture said a challenge's digits."""

from collections.abc import Sequence

import numpy as np

from detector.face.closeups import detail
from detector.features import Features
from detector.measures.clarity import SHARP_ENOUGH, clarity
from detector.measures.speech import speech_frames
from detector.measures.traits import describe
from detector.units import FPS
from detector.weights.checkpoint import FrontEnd
from streaming.gates.obstacles import picture_obstacle

MARGIN_FRAMES = 12  # a word's place is one frame of it
MIN_FRAMES = 64  # in fewer, any lips agree with any voice
# The first two leave a gap in which the answer is neither believed nor held against the caller.
# So do the next two.
STILL_SHARE = 0.25  # of the voice, during which the mouth moves
MOVING_SHARE = 0.5
OUT_OF_STEP = 0.08  # of `Sync.agreement`
IN_STEP = 0.18
MIN_CLARITY = 0.5


def lips_follow(call: Features, digit_frames: Sequence[int], front_end: FrontEnd) -> bool | None:
    """None where it cannot be told. Talk before or after the digits does not vouch for them."""
    first = min(digit_frames)
    last = max(digit_frames)
    margin = max(MARGIN_FRAMES, (MIN_FRAMES - (last - first)) // 2)
    said = call[max(0, first - margin) : last + margin]
    spoken = np.sum(said.voice & said.heard & said.visible)
    if picture_obstacle(said) or not spoken:
        return None
    speech = speech_frames(said)
    if (moving := speech.sum() / spoken) >= STILL_SHARE:
        agreement = describe(said, speech, front_end).sync
        if agreement >= IN_STEP and moving >= MOVING_SHARE:
            return True
        if agreement >= OUT_OF_STEP:
            return None
    return False if _is_clear(said) else None


def _is_clear(said: Features) -> bool:
    """Throughout: a stall or a blur would be enough to make honest lips look wrong."""
    starts = (*range(0, len(said) - FPS, FPS // 2), max(0, len(said) - FPS))
    if any(picture_obstacle(said[start : start + FPS]) for start in starts):
        return False
    seen = detail(said.landmarks[said.visible], said.placement[said.visible, 2])
    return clarity(said, SHARP_ENOUGH, seen) >= MIN_CLARITY
