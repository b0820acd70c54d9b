"""Raises the contrast of a dim or backlit face before any network sees it.

Left as it is, such a face has shaky landmarks and a mouth that looks generated.
"""

from collections import deque
from statistics import median

import cv2
import numpy as np

from detector.units import FPS, Array

WANTED_CONTRAST = 20  # most faces have 20 to 40, and their pictures are left alone
MAX_GAIN = 4.0
WANTED_BRIGHTNESS = 120
# Each change of gain shows in the optical flow, so only a change by this factor is made.
GAIN_STEP = 1.2


class Exposure:
    """A gain and an offset for the whole picture, which follow the face in it."""

    def __init__(self) -> None:
        self._gain = 1.0
        self._offset = 0.0
        self._contrasts: deque[float] = deque(maxlen=FPS)

    def correct(self, picture: Array) -> Array:
        if self._gain == 1:
            return picture
        levels = (self._gain * np.arange(256) + self._offset).round().clip(0, 255)
        return cv2.LUT(picture, levels.astype(np.uint8))

    def follow(self, brightness: float, contrast: float) -> tuple[float, float]:
        """Takes those of the face in a corrected picture, and gives the camera's own."""
        brightness = (brightness - self._offset) / self._gain
        contrast /= self._gain
        self._contrasts.append(contrast)
        gain = float(np.clip(WANTED_CONTRAST / max(median(self._contrasts), 1), 1, MAX_GAIN))
        if not 1 / GAIN_STEP < gain / self._gain < GAIN_STEP:
            self._gain = gain if gain >= GAIN_STEP else 1.0
            raised = min(self._gain * brightness, max(brightness, WANTED_BRIGHTNESS))
            self._offset = raised - self._gain * brightness
        return brightness, contrast
