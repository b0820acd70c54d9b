"""Square, rotated regions of a picture."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from detector.units import Array

MARGIN = 1.5  # a crop's side over the face's: what the face mesh was trained on

cv2.setNumThreads(0)  # waking a thread pool costs more than a crop this small


@dataclass(frozen=True)
class Region:
    """Centre and side in pixels; the angle in radians."""

    x: float
    y: float
    side: float
    angle: float = 0.0

    @classmethod
    def around(cls, low: Array, high: Array, eye_line: Array) -> "Region":
        """The crop for a face with these box corners, turned so that its eyes are level."""
        x, y = (low + high) / 2
        angle = math.atan2(eye_line[1], eye_line[0])
        return cls(float(x), float(y), MARGIN * float((high - low).max()), angle)

    def scaled(self, scale: float) -> "Region":
        """The same part of a resized picture."""
        return Region(self.x * scale, self.y * scale, self.side * scale, self.angle)

    def to_picture(self, pixels: int) -> Array:
        """The 2×3 map from a crop of `pixels` a side to the picture."""
        scale = self.side / pixels
        cos = scale * math.cos(self.angle)
        sin = scale * math.sin(self.angle)
        half = pixels / 2
        return np.array(
            [[cos, -sin, self.x - half * (cos - sin)], [sin, cos, self.y - half * (sin + cos)]],
            np.float32,
        )

    def crop(self, picture: Array, pixels: int, border: int = cv2.BORDER_REPLICATE) -> Array:
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        size = (pixels, pixels)
        return cv2.warpAffine(picture, self.to_picture(pixels), size, None, flags, border)

    def change(self, before: Array, after: Array) -> float:
        """The mean difference of two pictures, on a coarse grid over the face."""
        half = self.side / MARGIN / 2
        step = max(1, round(self.side / 48))
        grid = tuple(
            slice(max(0, int(x - half)), max(0, int(x + half)), step) for x in (self.y, self.x)
        )
        first = before[grid]
        second = after[grid]
        return float(cv2.norm(first, second, cv2.NORM_L1) / first.size) if first.size else math.inf

    def overlaps(self, other: "Region") -> bool:
        """Whether both hold the same face."""
        reach = max(self.side, other.side) / MARGIN / 2
        return math.hypot(self.x - other.x, self.y - other.y) < reach
