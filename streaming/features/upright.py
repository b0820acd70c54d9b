"""Turns the picture of a phone that is held sideways or upside down, and does not say so."""

import math

import numpy as np

from detector.face.regions import Region
from detector.face.tracker import Face, FaceTracker
from detector.runtime import Runner
from detector.units import FPS, Array

# The mesh also finds a face in one that lies on its side, with landmarks that are nobody's.
SURE_PRESENCE = 20.0  # more than it ever gives such a face
PRESENCE_GAP = 7.0  # less than the same face gains when it is upright
MAX_ROLL = math.radians(55)  # over 45°, so that a phone on the slant does not flip to and fro
TRY_EVERY_FRAMES = 2 * FPS
VIEW_PIXELS = 384
VIEW_CROPS = 1.5


class UprightTracker:
    """Tries all four turns when it loses its hold on a face, and now and then while unsure."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._tracker = FaceTracker(runner)
        self._quarters = 0
        self._surest = 0.0  # since the last try
        # By whether there is a face, so that looking for one never delays a doubt about one.
        self._next_tries = {False: 0, True: 0}

    def track(self, slot: int, picture: Array) -> tuple[Array, Face | None]:
        """The picture as it was turned, and the face in it."""
        upright = _turned(picture, self._quarters)
        face = self._tracker.track(upright)
        sureness = _sureness(face)
        self._surest = max(self._surest, sureness)
        is_due = slot >= self._next_tries[bool(face)] or sureness < self._surest - PRESENCE_GAP
        if sureness >= SURE_PRESENCE or not is_due:
            return upright, face

        self._next_tries[bool(face)] = slot + TRY_EVERY_FRAMES
        view = _around(face, upright) if face else upright
        found = [_sureness(FaceTracker(self._runner).track(_turned(view, x))) for x in range(4)]
        if max(found) >= sureness + PRESENCE_GAP:
            turn = int(np.argmax(found))
            self._quarters += turn
            self._tracker = FaceTracker(self._runner, None if turn else self._tracker.company)
            upright = _turned(picture, self._quarters)
            face = self._tracker.track(upright)
        self._surest = _sureness(face)
        return upright, face

    def sees_second_face(self, picture: Array) -> bool:
        return self._tracker.sees_second_face(_turned(picture, self._quarters))


def _sureness(face: Face | None) -> float:
    return face.presence if face and abs(face.region.angle) <= MAX_ROLL else 0.0


def _around(face: Face, picture: Array) -> Array:
    """A search of the whole picture would take many frames to find a small face again."""
    view = Region(face.region.x, face.region.y, VIEW_CROPS * face.region.side)
    return view.crop(picture, VIEW_PIXELS)


def _turned(picture: Array, quarters: int) -> Array:
    return np.ascontiguousarray(np.rot90(picture, quarters))
