"""Lays out cameras' pictures as the tiles of a meeting."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np

from detector.units import Array

BACKGROUND = 24
MAX_ENLARGEMENT = 1.5


class Place(NamedTuple):
    left: int
    top: int
    width: int
    height: int


def gallery(count: int, size: tuple[int, int]) -> list[Place]:
    """Equal tiles, row by row, in a picture of this width and height."""
    columns = math.ceil(math.sqrt(count))
    width = size[0] // columns
    height = size[1] // math.ceil(count / columns)
    return [Place(n % columns * width, n // columns * height, width, height) for n in range(count)]


def drawn_in(size: tuple[int, int], cameras: Iterable[tuple[Array, Place]]) -> Array:
    """A picture with each camera's fitted into the middle of its place."""
    picture = np.full((size[1], size[0], 3), BACKGROUND, np.uint8)
    for camera, place in cameras:
        scale = min(place.width / camera.shape[1], place.height / camera.shape[0], MAX_ENLARGEMENT)
        how = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
        fitted = cv2.resize(camera, None, fx=scale, fy=scale, interpolation=how)
        height, width = fitted.shape[:2]
        top = place.top + (place.height - height) // 2
        left = place.left + (place.width - width) // 2
        picture[top : top + height, left : left + width] = fitted
    return picture
