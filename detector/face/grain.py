"""The noise of a camera that has too little light. It shakes landmarks as a forgery does."""

from collections import deque
from dataclasses import replace
from statistics import median

import cv2
import numpy as np

from detector.face.regions import Region
from detector.units import Array

PIXELS = 64
CELLS = 8
INNER_FACE = 0.53  # of its crop, so that the room behind plays no part
MOTION_WIDTH = 2.0  # in those pixels: a wider change is movement, or the light
STILLEST_CELLS = 10  # eyes and lips move, while grain is everywhere
FRAMES = 11  # a key frame or a jolt is over sooner


class GrainMeter:
    def __init__(self) -> None:
        self._last: Array | None = None
        self._flickers = deque([0.0] * FRAMES, FRAMES)

    def measure(self, picture: Array, face: Region) -> float:
        """How much the skin has lately flickered, as a share of the face's contrast."""
        crop = replace(face, side=INNER_FACE * face.side).crop(picture, 2 * PIXELS)
        grey: Array = cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY).astype(np.float32)
        grey = cv2.resize(grey, (PIXELS, PIXELS), interpolation=cv2.INTER_AREA)
        if self._last is not None:
            change = grey - self._last
            fine = change - cv2.GaussianBlur(change, (0, 0), MOTION_WIDTH)
            powers = cv2.resize(fine**2, (CELLS, CELLS), interpolation=cv2.INTER_AREA)
            flicker = np.sqrt(np.sort(powers, None)[STILLEST_CELLS - 1])
            self._flickers.append(float(flicker / max(grey.std(), 1)))
        self._last = grey
        return median(self._flickers)
