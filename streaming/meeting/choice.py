"""The rules by which one of a meeting's faces is picked."""

import math
from collections import deque
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from detector.face.regions import MARGIN, Region
from detector.units import Array
from streaming.events import Point
from streaming.hints import HintCode
from streaming.meeting.appearance import Appearance, Matcher
from streaming.meeting.track import Track

MIN_LOOKS = 2  # one may have met a change of layout
KEPT_LOOKS = 10
# In face widths. Among several faces, a point that is further away may be meant for an empty tile.
REACH = 1.5
REACH_OF_THE_ONLY_FACE = 3.0
ASPECT_TOLERANCE = 0.03


@dataclass(frozen=True)
class Meeting:
    """How the person may be picked on one connection, or in one file.

    Nobody is picked for being alone: a speaker view shows a bystander so, who must not be accused.
    """

    point: Point | None = None  # chosen before the first picture
    by_enrolment: bool = True
    was_trusted: bool = False  # on an earlier connection

    @classmethod
    def resumed(cls, was_clicked: bool, was_trusted: bool) -> "Meeting":
        """For a further connection. No face is stored, so only the enrolment can show who it was.

        A face that an agent chose may be an impostor's, and the owner must not take its place.
        """
        return cls(by_enrolment=was_trusted or not was_clicked, was_trusted=was_trusted)


@dataclass(eq=False)
class Candidate:
    """A face that may be the person's."""

    region: Region
    is_too_small: bool = False
    looks: deque[Appearance] = field(default_factory=lambda: deque(maxlen=KEPT_LOOKS))

    @property
    def appearance(self) -> Appearance:
        return Appearance.mean(self.looks)

    @property
    def is_known(self) -> bool:
        return len(self.looks) >= MIN_LOOKS


class Candidates:
    """What is known of each face in the picture, until one of them is picked."""

    def __init__(self, matcher: Matcher) -> None:
        self._matcher = matcher
        self._all: list[Candidate] = []

    def add(self, track: Track) -> Candidate | None:
        """Adds a look to the candidate in this place, unless the face is turned away."""
        if not (seen := track.measure(self._matcher)):
            return None
        region = track.face.region
        candidate = next((x for x in self._all if region.overlaps(x.region)), None)
        if not candidate:
            self._all.append(candidate := Candidate(region))
        elif self._matcher.is_another(seen, candidate.appearance):
            candidate.looks.clear()
        candidate.region = region
        candidate.is_too_small = track.is_too_small
        candidate.looks.append(seen)
        return candidate

    def keep(self, present: Collection[Candidate | None]) -> None:
        self._all = [x for x in self._all if x in present]

    def only_match(self) -> Candidate | HintCode:
        """The face that matches the enrolment, or why there is none to pick."""
        if not self._all:
            return HintCode.NO_FACE
        matches = [x for x in self._all if self._matcher.is_enrolled(x.appearance)]
        if not any(x.is_known for x in matches or self._all):
            return HintCode.LISTENING
        if not matches:
            are_small = all(x.is_too_small for x in self._all)
            return HintCode.TILE_TOO_SMALL if are_small else HintCode.NOBODY_MATCHES
        # A speaker view can show one person twice.
        largest = max(matches, key=lambda x: x.region.side)
        are_one = all(self._matcher.is_same(x.appearance, largest.appearance) for x in matches)
        return largest if are_one else HintCode.CHOOSE_FACE


def face_at(point: Point, picture: Array, faces: Sequence[Region]) -> Region | None:
    """The face that a point is meant for, if it was chosen in a picture of this shape."""
    height, width = picture.shape[:2]
    if point.aspect and not math.isclose(point.aspect, width / height, rel_tol=ASPECT_TOLERANCE):
        return None

    def pixels_to(face: Region) -> float:
        return math.hypot(face.x - point.x * width, face.y - point.y * height)

    reach = REACH if len(faces) > 1 else REACH_OF_THE_ONLY_FACE
    near = [face for face in faces if pixels_to(face) <= reach * face.side / MARGIN]
    return min(near, key=pixels_to, default=None)
