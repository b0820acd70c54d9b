"""Finds the person to check among a meeting's faces, and follows them through changes of layout.

Other people's faces are measured only to tell them from the person's, and only in memory.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from detector.examiner import Examiner
from detector.face.regions import MARGIN, Region
from detector.face.tracker import Face
from detector.units import FPS, Array
from streaming.events import Box, ChosenBy, MeetingFaces, Point
from streaming.hints import HintCode
from streaming.meeting.appearance import SAME_COLOURS_WITHIN, Appearance, Matcher
from streaming.meeting.choice import Candidate, Candidates, Meeting, face_at
from streaming.meeting.scan import COST_OF_A_LOOK, Pace, Scans, find_every_face, is_new_layout
from streaming.meeting.track import COPY_WITHIN, NO_COPY_BEYOND, Track

REMEMBERED_SECONDS = 30
POINT_WAITS_FRAMES = 10 * FPS
HURRY_FRAMES = 3 * FPS  # after something has happened
SMALL_UNDER_PIXELS = 160  # of a face's region. The person may then be in a larger tile too
LARGER_BY = 1.5
# A double must be seen twice in this time, as one look may have met a change of layout.
# In between it can pass for a copy, because a forgery keeps the person's pose.
DOUBLE_WITHIN_FRAMES = 5 * FPS


@dataclass
class _Person:
    """A double looks like the person and is not their video: it may be a forgery of them."""

    chosen_by: ChosenBy
    looks: deque[Appearance]
    has_double: bool = False
    doubted_until: int = -1  # the slot up to which one more sighting proves a double

    @property
    def appearance(self) -> Appearance:
        return Appearance.mean(self.looks)

    def note_double(self, slot: int) -> None:
        self.has_double = slot <= self.doubted_until
        self.doubted_until = slot + DOUBLE_WITHIN_FRAMES


class Follower:
    """Gives the person's face in each frame, and never another's.

    A tile can fade to someone else without a cut, and a face that was found again may be a double.
    So frames count only once `confirm` has been called after them.
    """

    def __init__(self, examiner: Examiner, meeting: Meeting) -> None:
        self._runner = examiner.runner
        self._matcher = Matcher(examiner)
        self._meeting = meeting
        self._picture: Array = np.zeros((0, 0, 3), np.uint8)
        self._slot = 0

        self._person: _Person | None = None
        self._has_changed = False
        self._track: Track | None = None
        self._is_sure = False  # that the track is not a double's
        self._confirmed_until = 0
        self._disowned: list[range] = []

        self._point: Point | None = None
        self._point_until: int | None = None
        self._faces: list[Region] = []
        self._strangers: list[Region] = []  # those of them that are not like the person
        self._candidates = Candidates(self._matcher)
        self._why_nobody = HintCode.NO_FACE
        self._scans = Scans(self._scan)
        self._examines_all = True  # until a scan has, since the track began
        self._hurry_until = 0
        if meeting.point:
            self.choose(meeting.point)

    @property
    def hint(self) -> HintCode:
        """Why the last second showed too little of the person's face."""
        if self._track:
            return HintCode.LISTENING  # they have just been found
        if not self._person:
            return self._why_nobody
        may_have_double = self._person.has_double or self._slot <= self._person.doubted_until
        return HintCode.CHOOSE_FACE if may_have_double else HintCode.PERSON_HIDDEN

    @property
    def follows_the_enrolled(self) -> bool:
        return self._person is not None and self._matcher.is_enrolled(self._person.appearance)

    def faces(self) -> MeetingFaces:
        height, width = self._picture.shape[:2]
        is_chosen = self._track or self.hint == HintCode.PERSON_HIDDEN
        return MeetingFaces(
            width=width,
            height=height,
            followed=_box(self._track.face.region, width, height) if self._track else None,
            chosen_by=self._person.chosen_by if self._person and is_chosen else None,
            others=[_box(x, width, height) for x in self._faces if not self._is_followed(x)],
        )

    def choose(self, point: Point) -> None:
        """Takes an agent's choice. From now on, mien picks nobody by itself."""
        self._meeting = replace(self._meeting, by_enrolment=False)
        self._point = point
        self._point_until = None
        self._scans.abandon()

    def take_change(self) -> bool:
        """Whether another person has been picked since this was last asked."""
        has_changed = self._has_changed
        self._has_changed = False
        return has_changed

    def track(self, slot: int, picture: Array) -> tuple[Array, Face | None]:
        previous = self._picture
        self._picture = picture
        self._slot = slot
        if picture.shape != previous.shape:
            self._faces = []
            self._seek_afresh()
        elif not self._track and is_new_layout(previous, picture):
            self._hurry_until = slot + HURRY_FRAMES
        has_double = self._person is not None and self._person.has_double
        if self._track and not self._track.goes_on_in(picture, has_double):
            region = self._track.face.region
            self._confirm_track()
            self._lose_track()
            self._examine(region)  # a quick movement looks like a cut
        if self._point:
            self._point_until = self._point_until or slot + POINT_WAITS_FRAMES
            if slot > self._point_until:
                self._point = None
        self._scans.go_on(slot, self._pace())
        return picture, self._track.face if self._track else None

    def sees_second_face(self, picture: Array) -> bool:
        """Other faces are no obstacle in a meeting."""
        return False

    def confirm(self) -> list[range]:
        """Gives the slots whose face, it has turned out, may not have been the person's."""
        while self._track and not self._is_sure:
            self._scans.finish()
        self._confirm_track()
        disowned = self._disowned
        self._disowned = []
        return disowned

    def _confirm_track(self) -> None:
        person = self._person
        if not (person and self._track and (seen := self._track.measure(self._matcher))):
            return
        if not self._is_sure or self._matcher.is_another(seen, person.appearance):
            self._disown_track()
        else:
            self._confirmed_until = self._slot + 1
            person.looks.append(seen)

    def _disown_track(self) -> None:
        self._disowned.append(range(self._confirmed_until, self._slot + 1))
        self._lose_track()

    def _lose_track(self) -> None:
        self._track = None
        self._seek_afresh()

    def _seek_afresh(self) -> None:
        self._candidates.keep([])
        self._scans.abandon()
        self._examines_all = True
        self._hurry_until = self._slot + HURRY_FRAMES

    def _follow(self, track: Track, is_sure: bool) -> None:
        self._track = track
        self._is_sure = is_sure
        self._confirmed_until = self._slot

    def _pace(self) -> Pace:
        if self._point:
            return Pace.HURRIED
        if self._track:
            return Pace.HURRIED if self._examines_all else Pace.IDLE
        return Pace.HURRIED if self._slot < self._hurry_until else Pace.SEEKING

    def _scan(self) -> Iterator[int]:
        """Gives the cost of each step. Every step looks at the newest picture."""
        found: list[Region] = []
        alike: list[Region] = []
        for faces in find_every_face(self._runner, lambda: self._picture):
            yield 1
            found += faces
            for face in filter(self._needs_a_look, faces):
                alike += [face] if self._examine(face) else []
                yield COST_OF_A_LOOK
        self._faces = found
        self._strangers = [x for x in found if x not in alike and not self._is_followed(x)]
        if self._person and self._track:
            self._is_sure = True
            self._examines_all = False
        if self._point:
            self._pick_at(self._point)
        if not self._person:
            yield from self._pick_by_enrolment()

    def _is_followed(self, face: Region) -> bool:
        return self._track is not None and face.overlaps(self._track.face.region)

    def _needs_a_look(self, face: Region) -> bool:
        """A stranger who stays in place is left alone, unless the person may take that tile."""
        if not self._person or self._person.has_double or self._is_followed(face):
            return False
        is_new = not any(map(face.overlaps, self._strangers))
        return self._examines_all or is_new or self._is_better(face)

    def _is_better(self, face: Region) -> bool:
        side = self._track.face.region.side if self._track else 0
        return side < SMALL_UNDER_PIXELS and face.side > LARGER_BY * side

    def _examine(self, face: Region) -> bool:
        """Whether this face is like the person. It is then theirs, a copy, or a double."""
        person = self._person
        if not person or person.has_double or not (track := self._track_if_alike(face, person)):
            return False
        if not self._track:
            self._follow(track, is_sure=False)
            return True
        if (apart := track.apart_from(self._track)) > NO_COPY_BEYOND:
            person.note_double(self._slot)
            self._seek_afresh()
        # An agent can tell which of the two is meant. The enrolment cannot.
        is_unsure = not self._is_sure or (person.has_double and person.chosen_by == "profile")
        if apart > COPY_WITHIN and is_unsure:
            self._disown_track()
        elif apart <= COPY_WITHIN and self._is_better(track.face.region):
            self._track = track
        return True

    def _track_if_alike(self, face: Region, person: _Person) -> Track | None:
        track = Track.begin(self._runner, self._picture, face)
        if not track or self._is_followed(track.face.region):
            return None
        known = person.appearance
        # The colours come first, so that the recogniser hardly ever sees anyone else.
        if known.colours_from([track.colours()]) >= SAME_COLOURS_WITHIN:
            return None
        seen = track.measure(self._matcher)
        return track if seen and self._matcher.is_same(seen, known) else None

    def _look_at(self, face: Region) -> Candidate | None:
        track = Track.begin(self._runner, self._picture, face)
        return self._candidates.add(track) if track else None

    def _pick_by_enrolment(self) -> Iterator[int]:
        """Picks the person among the faces of the last scan, or notes why it cannot."""
        if not self._faces:
            self._why_nobody = HintCode.NO_FACE
        elif not (self._meeting.by_enrolment and self._matcher.has_enrolment):
            self._why_nobody = HintCode.LISTENING if self._point else HintCode.CHOOSE_FACE
        else:
            present = []
            for face in self._faces:
                present.append(self._look_at(face))
                yield COST_OF_A_LOOK
            self._candidates.keep(present)
            match = self._candidates.only_match()
            if isinstance(match, Candidate):
                self._take(match, "profile")
            else:
                self._why_nobody = match

    def _pick_at(self, point: Point) -> None:
        if not (face := face_at(point, self._picture, self._faces)):
            return
        if self._person and self._is_followed(face):
            self._person.chosen_by = "agent"
            self._point = None
        elif (candidate := self._look_at(face)) and candidate.is_known:
            self._take(candidate, "agent")
            self._point = None

    def _take(self, candidate: Candidate, chosen_by: ChosenBy) -> None:
        track = Track.begin(self._runner, self._picture, candidate.region)
        seen = candidate.appearance
        if not (person := self._person):
            is_new = self._meeting.was_trusted and not self._matcher.is_enrolled(seen)
        elif self._track:
            is_new = not (track and track.apart_from(self._track) <= COPY_WITHIN)
        else:
            is_new = person.has_double or not self._matcher.is_same(seen, person.appearance)
        if is_new:
            self._has_changed = True
            self._disowned.append(range(self._slot))
        else:
            self._confirm_track()
        if is_new or not person:
            person = _Person(chosen_by, deque(candidate.looks, REMEMBERED_SECONDS))
        person.chosen_by = chosen_by
        self._person = person
        self._lose_track()
        if track:
            self._follow(track, is_sure=chosen_by == "agent")


def _box(face: Region, width: int, height: int) -> Box:
    half = face.side / MARGIN / 2
    left, right = np.clip([face.x - half, face.x + half], 0, width) / width
    top, bottom = np.clip([face.y - half, face.y + half], 0, height) / height
    x, y, wide, high = np.round([left, top, right - left, bottom - top], 3).tolist()
    return Box(x=x, y=y, width=wide, height=high)
