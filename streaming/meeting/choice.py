"""The rules by which one of a meeting's faces is picked."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from detector.face.regions import MARGIN, Region
from streaming.events import ChosenBy, Point
from streaming.hints import HintCode
from streaming.meeting.appearance import Appearance, Matcher
from streaming.verdict.tally import Tally

KEPT_LOOKS = 10
CLEAR_LEAD = 0.15  # over the next best match, as a share of the distance that a match may have
# In face widths. Among several faces, a point that is further away may be meant for an empty tile.
REACH = 1.5
REACH_OF_THE_ONLY_FACE = 3.0
ASPECT_TOLERANCE = 0.03


@dataclass(frozen=True)
class Meeting:
    """How the person may be picked on one connection, or in one file."""

    point: Point | None = None  # chosen before the first picture
    by_enrolment: bool = True
    by_being_alone: bool = True
    was_trusted: bool = False  # on an earlier connection

    @classmethod
    def resumed(cls, chosen_by: ChosenBy | None, tally: Tally) -> "Meeting":
        """For a further connection. No face is stored, so only the enrolment can show who it was.

        A face that an agent chose may be an impostor's, and the owner must not take its place.
        """
        was_trusted = tally.was_ever_trusted
        had_company = any(tally.hints[x] for x in (HintCode.NOBODY_MATCHES, HintCode.CHOOSE_FACE))
        return cls(
            by_enrolment=chosen_by != "agent" or was_trusted,
            by_being_alone=chosen_by in (None, "alone") and not (was_trusted or had_company),
            was_trusted=was_trusted,
        )


@dataclass(eq=False)
class Candidate:
    """A face that may be the person's. It is dropped as soon as the person is found."""

    region: Region
    looks: deque[Appearance] = field(default_factory=lambda: deque(maxlen=KEPT_LOOKS))

    @property
    def appearance(self) -> Appearance:
        return Appearance.mean(self.looks)


def best_match(candidates: Sequence[Candidate], matcher: Matcher) -> Candidate | HintCode:
    """The face that matches the enrolment, or why there is none to pick."""
    distances = {x: matcher.from_enrolment(x.appearance) for x in candidates}
    matches = [x for x in candidates if distances[x] < 1]
    if not matches:
        return HintCode.NOBODY_MATCHES
    best = min(matches, key=distances.__getitem__)
    # A speaker view shows one person twice.
    copies = [x for x in matches if matcher.is_same(x.appearance, best.appearance)]
    if any(distances[x] < distances[best] + CLEAR_LEAD for x in matches if x not in copies):
        return HintCode.CHOOSE_FACE
    return max(copies, key=lambda x: x.region.side)


def is_for(point: Point, width: int, height: int) -> bool:
    """Whether the point was chosen in a picture of this shape."""
    aspect = width / height
    return math.isclose(point.aspect or aspect, aspect, rel_tol=ASPECT_TOLERANCE)


def face_at(x: float, y: float, faces: Sequence[Region]) -> Region | None:
    """The face that a point in pixels is meant for."""

    def widths_away(face: Region) -> float:
        return math.hypot(face.x - x, face.y - y) / (face.side / MARGIN)

    reach = REACH if len(faces) > 1 else REACH_OF_THE_ONLY_FACE
    near = [face for face in faces if widths_away(face) <= reach]
    return min(near, key=lambda face: math.hypot(face.x - x, face.y - y), default=None)
