"""The sliding buffer of a meeting, in which other voices and an absent face mean something else."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from detector.examiner import Examiner
from detector.face.closeups import detail
from detector.features import Features, Sight
from detector.measures.clarity import is_small
from detector.measures.filters import SYLLABLE_WIDTH
from detector.units import FPS, Array
from streaming.buffer import Judged, SlidingBuffer
from streaming.events import Hint
from streaming.gates import picture_obstacle
from streaming.hints import HintCode
from streaming.meeting.follower import Follower
from streaming.meeting.voices import MeetingVoiceGate
from streaming.own_voice import lip_motion

MAX_LISTENING_MOTION = 0.006  # at the pace of syllables. Speech has 0.009 or more

_IN_A_MEETING = {
    HintCode.ECHO: HintCode.OTHER_SPEAKER,
    HintCode.MOUTH_STILL: HintCode.OTHER_SPEAKER,
    HintCode.FACE_TOO_SMALL: HintCode.TILE_TOO_SMALL,
}


class MeetingBuffer(SlidingBuffer):
    def __init__(
        self, examiner: Examiner, start: float, earlier: Sequence[Array] | None, follower: Follower
    ) -> None:
        super().__init__(examiner, start, earlier)
        self.voices = MeetingVoiceGate(self._front_end)
        self._follower = follower

    def add(self, second: Features, fault: HintCode | None, lacks_pictures: bool) -> Judged:
        judged = super().add(second, fault, lacks_pictures)
        judged.event.faces = self._follower.faces()
        return judged

    def _obstacle(
        self, window: Features, speech: Array, spoken: Features, any_voice: Array
    ) -> HintCode | None:
        code = super()._obstacle(window, speech, spoken, any_voice)
        if code == HintCode.FACE_TOO_SMALL and _only_listens(window[-FPS:]):
            return HintCode.OTHER_SPEAKER if any_voice[-FPS:].any() else HintCode.NO_SPEECH
        return code

    def _hint(self, code: HintCode, window: Features) -> Hint:
        if code == HintCode.NO_FACE:
            return Hint.of(self._follower.hint, self._span(len(window)))
        if code == HintCode.TOO_BLURRED and _has_few_pixels(window):
            code = HintCode.TILE_TOO_SMALL
        return super()._hint(_IN_A_MEETING.get(code, code), window)

    def _is_in_view(self, second: Features) -> bool:
        second = _at_any_size(second)
        is_followed = self._follower.follows_the_enrolled and picture_obstacle(second) is None
        return is_followed or self.recognises(second)


def _at_any_size(features: Features) -> Features:
    is_small = features.sight == Sight.TOO_SMALL
    return replace(features, sight=np.where(is_small, Sight.TRACKED, features.sight))


def _only_listens(second: Features) -> bool:
    """A speaker view shows listeners small. That hinders nothing until they talk."""
    second = _at_any_size(second)
    if picture_obstacle(second):
        return False
    motion = lip_motion(second, SYLLABLE_WIDTH)[second.visible]
    return bool(np.median(motion) < MAX_LISTENING_MOTION)


def _has_few_pixels(window: Features) -> bool:
    seen = window[window.visible]
    return is_small(detail(seen.landmarks, seen.placement[:, 2]))
