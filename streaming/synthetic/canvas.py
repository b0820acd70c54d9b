"""Soft-edged, sub-pixel painting on a transparent layer."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from streaming.synthetic.persona import Colour

Image = NDArray[np.uint8]
Outline = NDArray[np.float64]

ACROSS = np.linspace(-1, 1, 21)
ARCH = 1 - ACROSS**2
OVERSAMPLING = 4


def oval(x: float, y: float, half_width: float, half_height: float) -> Outline:
    angles = np.linspace(0, 2 * np.pi, 48)
    return np.column_stack([x + half_width * np.cos(angles), y + half_height * np.sin(angles)])


def band(x: Outline, top: Outline, bottom: Outline) -> Outline:
    """The area between two curves."""
    return np.concatenate([np.column_stack([x, top]), np.column_stack([x, bottom])[::-1]])


def mirrored(right_half: ArrayLike) -> Outline:
    """A symmetric shape, smoothed by cutting its corners over and over."""
    half = np.asarray(right_half, dtype=np.float64)
    points = np.concatenate([half, half[::-1] * (-1, 1)])
    for _ in range(3):
        step = (np.roll(points, -1, axis=0) - points) / 4
        points = np.stack([points + step, points + 3 * step], axis=1).reshape(-1, 2)
    return points


def shade(colour: Colour, factor: float) -> Colour:
    red, green, blue = (min(255, round(channel * factor)) for channel in colour)
    return red, green, blue


@dataclass(frozen=True)
class Canvas:
    pixels: Image  # RGBA with premultiplied alpha, so that warping leaves no fringe.
    origin: tuple[int, int]

    def paint(self, shape: Outline, colour: Colour, blur: float = 0.5, opacity: float = 1) -> None:
        points = shape + self.origin
        margin = 3 * blur + 1
        left, top = np.maximum(points.min(axis=0) - margin, 0).astype(int)
        right, bottom = (points.max(axis=0) + margin + 1).astype(int)
        region = self.pixels[top:bottom, left:right]
        height, width = region.shape[:2]
        fine = np.zeros((height * OVERSAMPLING, width * OVERSAMPLING), np.uint8)
        cv2.fillPoly(fine, [((points - (left, top)) * OVERSAMPLING).astype(np.int32)], (255,))
        mask = cv2.resize(fine, (width, height), interpolation=cv2.INTER_AREA)
        cover = cv2.GaussianBlur(mask.astype(np.float32) * (opacity / 255), (0, 0), blur)
        ink = np.frombuffer(bytes((*colour, 255)) * mask.size, np.uint8).reshape(region.shape)
        region[:] = cv2.blendLinear(ink, region, cover, 1 - cover)

    def overlay(self, frame: Image, x: float, y: float, scale: float, degrees: float = 0) -> None:
        """Draw this layer over an RGB frame, with its origin at (x, y)."""
        matrix = cv2.getRotationMatrix2D(self.origin, degrees, scale)
        matrix[:, 2] += np.subtract((x, y), self.origin)
        height, width = self.pixels.shape[:2]
        corners = matrix @ [[0, width, 0, width], [0, 0, height, height], [1, 1, 1, 1]]
        left, top = np.maximum(corners.min(axis=1), 0).astype(int)
        right, bottom = corners.max(axis=1).astype(int)
        region = frame[top:bottom, left:right]
        matrix[:, 2] -= (left, top)
        layer = cv2.warpAffine(self.pixels, matrix, (region.shape[1], region.shape[0]))
        clear = cv2.cvtColor(cv2.bitwise_not(cv2.extractChannel(layer, 3)), cv2.COLOR_GRAY2RGB)
        behind = cv2.multiply(region, clear, scale=1 / 255)
        region[:] = cv2.add(behind, cv2.cvtColor(layer, cv2.COLOR_RGBA2RGB))
