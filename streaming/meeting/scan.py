"""Looks over a meeting's whole picture for faces, a little in each frame."""

from collections.abc import Callable, Iterator
from enum import Enum

import numpy as np

from detector.face.finder import find_faces, gallery_areas
from detector.face.regions import Region
from detector.runtime import Runner
from detector.units import FPS, Array
from streaming.features.video import THUMBNAIL_STEP

MAX_FACES = 50  # a gallery of seven by seven
MIN_CONFIDENCE = 0.6
COST_OF_A_LOOK = 6  # at one face. Work is counted in runs of the face detector
NEW_LAYOUT_FROM = 8.0  # in grey levels, over the whole picture


class Pace(Enum):
    """The work that a frame may take, and the least number of frames between two scans' starts."""

    HURRIED = 6.0, 5
    SEEKING = 2.0, FPS
    IDLE = 0.4, FPS


class Scans:
    """Spreads one scan after another over the frames. A scan gives the cost of each step."""

    def __init__(self, new_scan: Callable[[], Iterator[int]]) -> None:
        self._new_scan = new_scan
        self._scan: Iterator[int] | None = None
        self._began = -FPS
        self._credit = 0.0

    def go_on(self, slot: int, pace: Pace) -> None:
        work, pause = pace.value
        if not self._scan and slot >= self._began + pause:
            self._scan = self._new_scan()
            self._began = slot
        self._credit = min(self._credit, 0) + work
        while self._scan and self._credit > 0:
            self._credit -= self._step(self._scan)

    def finish(self) -> None:
        """Does the rest of the present scan at once, or a whole one."""
        self._scan = self._scan or self._new_scan()
        while self._scan:
            self._step(self._scan)

    def abandon(self) -> None:
        """A scan may call this itself. It then ends with its present step."""
        self._scan = None

    def _step(self, scan: Iterator[int]) -> int:
        if (cost := next(scan, None)) is None:
            self._scan = None
        return cost or 0


def find_every_face(runner: Runner, picture: Callable[[], Array]) -> Iterator[list[Region]]:
    """For each part of the newest picture, the faces that no earlier part showed."""
    found: list[Region] = []
    for area in gallery_areas(picture()):
        before = len(found)
        for face in find_faces(runner, picture(), area, MIN_CONFIDENCE):
            if len(found) < MAX_FACES and not any(map(face.overlaps, found)):
                found.append(face)
        yield found[before:]


def is_new_layout(before: Array, after: Array) -> bool:
    first, second = (x[::THUMBNAIL_STEP, ::THUMBNAIL_STEP].astype(int) for x in (before, after))
    return bool(np.abs(first - second).mean() > NEW_LAYOUT_FROM)
