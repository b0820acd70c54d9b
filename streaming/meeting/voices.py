"""Tells the person's voice from the others of a meeting, which are just as loud."""

import numpy as np

from detector.features import Features
from detector.units import FPS, Array
from detector.weights.checkpoint import FrontEnd
from streaming.own_voice import (
    EVEN_MOTION,
    QUICK_WIDTH,
    TALKING_MOTION,
    OwnVoiceGate,
    kept_up,
    lip_motion,
)

# Loudness no longer sets a restless listener apart, so the lips must move more: by this share of
# how they move in the person's own speech. Lips that plainly talk count as in any call.
EVEN_SHARE = 0.45
MAX_EVEN_MOTION = 0.0018
EVEN_MOTION_AT_FIRST = 0.0013
TALKING_FRAMES = (FPS, 8 * FPS)  # the least and the most that the person's motion is taken from


class MeetingVoiceGate(OwnVoiceGate):
    def __init__(self, front_end: FrontEnd) -> None:
        super().__init__(front_end)
        self._even_motion = EVEN_MOTION_AT_FIRST
        self._talking = np.zeros(0)

    @property
    def has_echo(self) -> bool:
        """Any voice in a meeting may be another's, so none is held against the person's lips."""
        return True

    def add(self, second: Features) -> None:
        motion = lip_motion(second, QUICK_WIDTH)
        talks = second.voice & second.visible & (kept_up(motion, FPS) > TALKING_MOTION)
        least, most = TALKING_FRAMES
        self._talking = np.append(self._talking, motion[talks])[-most:]
        if len(self._talking) >= least:
            even = EVEN_SHARE * np.median(self._talking)
            self._even_motion = float(np.clip(even, EVEN_MOTION, MAX_EVEN_MOTION))
        super().add(second)
        self.echo = self.others  # digits that another person says are no answer

    def _by_level(self, decibels_over: Array) -> Array:
        return super()._by_level(decibels_over).clip(max=0)
