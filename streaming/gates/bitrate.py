"""Keeps speech from being scored while a narrow link gives its picture too few bits.

The codec then blurs the lips' motion, and an owner scores like a forgery.
"""

from collections import Counter
from dataclasses import replace

import numpy as np

from detector.features import Features, Sight
from detector.measures.speech import speech_frames
from detector.units import FPS

MIN_BITS_A_SECOND = 150_000  # owners lose score under 100,000, and a sender wavers


class BitrateGate:
    def __init__(self) -> None:
        self._bits: Counter[int] = Counter()
        self._second = 0
        self._knows_sizes = False

    def note_picture(self, time: float, size: int) -> None:
        self._knows_sizes = True
        if time >= self._second:
            self._bits[int(time)] += 8 * size

    def screen(self, second: Features) -> Features:
        """Takes each second of the call in turn. A face at rest needs few bits, and passes."""
        bits = self._bits.pop(self._second, 0)
        self._second += 1
        shown = np.count_nonzero(second.sight != Sight.NO_PICTURE) / FPS
        is_enough = not self._knows_sizes or bits >= MIN_BITS_A_SECOND * shown
        if is_enough or not speech_frames(second).any():
            return second
        sight = np.where(second.visible, Sight.NO_PICTURE, second.sight).astype(np.uint8)
        sight[0] = second.sight[0]  # so that the hint blames the link, and not the camera
        return replace(second, sight=sight)
