"""A challenge that needs no language: a random order of head movements, read from the landmarks."""

import secrets
from collections.abc import Callable, Sequence
from typing import get_args

import numpy as np

from detector.face.geometry import yaw_and_pitch
from detector.features import Features, Sight
from detector.units import FPS, Array
from streaming.events import ChallengeStatus, Movement

MOVEMENTS: tuple[Movement, ...] = get_args(Movement)
LENGTH = 6  # which gives 5,120 orders. An answer is read once, and must have no other movement
ANSWER_SECONDS = 26  # a page shows each movement for 3 s, after 2 s of facing the camera

# How far each goes from the pose at the start. Talk and a nod stay within that.
TURN_DEGREES = 15
NOD_DEGREES = 11
CLOSER_FACTOR = 1.15
AT_REST_UNDER = 0.6  # as a share of that

START_FRAMES = 15
MIN_FRAMES = 4  # of a movement
MIN_FRAMES_TO_RECOGNISE = 8
MAX_UNSEEN_FRAMES = {"at rest": FPS // 2, "moving": 2 * FPS}  # one who turns far is lost from view
# From one frame to the next, more is a cut: in face radii, and in the sizes above.
MAX_STEP = 0.5
MAX_POSE_STEP = 1.5


def new_movements() -> list[Movement]:
    """None comes twice in a row, which a page could not show as two."""
    order: list[Movement] = []
    while len(order) < LENGTH:
        order.append(secrets.choice([x for x in MOVEMENTS if [x] != order[-1:]]))
    return order


def poses_of(features: Features) -> Array:
    """[T,5]: how far the head is towards each of `MOVEMENTS`, in the unit that it needs."""
    yaw, pitch = yaw_and_pitch(features.landmarks)
    size = np.log(features.placement[:, 2].clip(1)) / np.log(CLOSER_FACTOR)
    turn = yaw / TURN_DEGREES
    nod = pitch / NOD_DEGREES
    return np.column_stack([turn, -turn, nod, -nod, size])


class MovementReader:
    """Finds the movements in a series of poses. Each ends when the head has come back."""

    def __init__(self) -> None:
        self.made: list[Movement] = []
        self.extent = 0.0  # of the last pose
        self._first: list[Array] = []
        self._start: Array | None = None
        self._peak: Array | None = None
        self._frames = 0

    @property
    def is_moving(self) -> bool:
        return self._peak is not None

    def add(self, pose: Array) -> None:
        if self._start is None:
            self._first.append(pose)
            if len(self._first) == START_FRAMES:
                self._start = np.median(self._first, 0)
            return
        away = pose - self._start
        self.extent = float(away.max())
        if self.extent >= 1:
            self._frames += 1
            if self._peak is None or self.extent > self._peak.max():
                self._peak = away
        elif self._peak is not None and self.extent < max(AT_REST_UNDER, self._peak.max() / 3):
            if self._frames >= MIN_FRAMES:
                self.made.append(MOVEMENTS[int(self._peak.argmax())])
            self._peak = None
            self._frames = 0


class MovementAnswer:
    """Watches for one order of movements. `before` is the second before they were shown."""

    def __init__(
        self,
        wanted: Sequence[Movement],
        before: Features | None,
        recognises: Callable[[Features], bool],
    ) -> None:
        self._wanted = list(wanted)
        self._recognises = recognises
        self._reader = MovementReader()
        self._seconds = 0
        self._unseen = 0
        self._resting: list[Features] = []
        self._last: tuple[Array, Array] | None = None  # the pose and placement of the frame before
        if before and before.visible[-1]:
            self._last = poses_of(before)[-1], before.placement[-1]

    def hear(
        self, _samples: Array, second: Features, _was_hindered: bool
    ) -> ChallengeStatus | None:
        """Takes each second after the movements were shown, until it gives a status."""
        self._seconds += 1
        made = self._reader.made
        if not self._follow(second) or made[:LENGTH] != self._wanted[: len(made)]:
            return "misheard"
        if len(made) >= LENGTH:
            return "passed"
        if self._seconds < ANSWER_SECONDS:
            return None
        return "misheard" if made or self._reader.is_moving else "unanswered"

    def cut_short(self) -> ChallengeStatus:
        return "interrupted"

    def _follow(self, second: Features) -> bool:
        """False unless it is the caller's face throughout, in one unbroken take."""
        reader = self._reader
        at_rest = np.zeros(len(second), bool)
        for frame, pose in enumerate(poses_of(second)):
            if not second.visible[frame]:
                self._unseen += 1
                self._last = None
                allowed = MAX_UNSEEN_FRAMES["moving" if reader.is_moving else "at rest"]
                if self._unseen > allowed or second.sight[frame] == Sight.SECOND_FACE:
                    return False
                continue
            here = pose, second.placement[frame]
            if self._last and _is_cut(self._last, here):
                return False
            self._last = here
            self._unseen = 0
            reader.add(pose)
            at_rest[frame] = reader.extent < AT_REST_UNDER
        # A turned face reads as another shape, so it is recognised each time that it comes back.
        self._resting.append(second[at_rest])
        if sum(map(len, self._resting)) < MIN_FRAMES_TO_RECOGNISE:
            return True
        resting = Features.join(self._resting)
        self._resting = []
        return self._recognises(resting)


def _is_cut(before: tuple[Array, Array], after: tuple[Array, Array]) -> bool:
    step = np.linalg.norm(after[1][:2] - before[1][:2]) / before[1][2]
    return bool(step > MAX_STEP or np.abs(after[0] - before[0]).max() > MAX_POSE_STEP)
