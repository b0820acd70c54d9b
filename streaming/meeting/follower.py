"""Finds the person to check among a meeting's faces, and follows them through changes of layout.

Other people's faces are measured only while the person is sought, and only in memory.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from detector.examiner import Examiner
from detector.face.finder import find_faces, gallery_areas
from detector.face.regions import MARGIN, Region
from detector.face.tracker import Face
from detector.units import FPS, Array
from streaming.events import Box, ChosenBy, MeetingFaces, Point
from streaming.hints import HintCode
from streaming.meeting.appearance import Appearance, Matcher
from streaming.meeting.choice import Candidate, Meeting, best_match, face_at, is_for
from streaming.meeting.track import Track

MAX_FACES = 50  # a gallery of seven by seven
MIN_CONFIDENCE = 0.6
REMEMBERED_SECONDS = 30
MIN_SCANS_TO_CHOOSE = 2  # one may have met a change of layout
LOOKS_AT_ANOTHER = 3  # one may have caught a hand or a blur
POINT_WAITS_FRAMES = 10 * FPS
SMALL_UNDER_PIXELS = 160  # of a face's region. The person may then be in a larger tile too
LARGER_BY = 1.5

# A scan of the picture is spread over frames. Its work is counted in runs of the face detector.
COST_OF_A_LOOK = 6
WORK_A_FRAME_WHILE_SEEKING = 6.0
WORK_A_FRAME_WHILE_FOLLOWING = 0.4
# Scans begin this many frames apart. They are frequent only for a while after something happened.
FREQUENT_SCAN_FRAMES = 5
RARE_SCAN_FRAMES = FPS
FREQUENT_FOR_FRAMES = 3 * FPS
THUMBNAIL_STEP = 16
NEW_LAYOUT_FROM = 8.0  # in grey levels, over the whole picture


@dataclass
class _Person:
    chosen_by: ChosenBy
    looks: deque[Appearance]

    @property
    def appearance(self) -> Appearance:
        return Appearance.mean(self.looks)


class Follower:
    """Gives the person's face in each frame, and never another's.

    A tile can fade to someone else without a cut, so frames count only once `confirm` has seen
    the same person at their end.
    """

    def __init__(self, examiner: Examiner, meeting: Meeting) -> None:
        self._runner = examiner.runner
        self._matcher = Matcher(examiner)
        self._meeting = meeting
        self._picture: Array = np.zeros((0, 0, 3), np.uint8)
        self._slot = 0

        self._person: _Person | None = None
        self._last_person: _Person | None = None  # the same, or one who was given up
        self._has_changed = False
        self._track: Track | None = None
        self._confirmed_until = 0
        self._disowned: list[range] = []

        self._point: Point | None = None
        self._point_until: int | None = None
        self._faces: list[Region] = []
        self._candidates: list[Candidate] = []
        self._why_nobody = HintCode.NO_FACE
        self._scan: Iterator[int] | None = None
        self._scan_began = -RARE_SCAN_FRAMES
        self._frequent_until = 0
        self._work = 0.0
        if meeting.point:
            self.choose(meeting.point)

    @property
    def hint(self) -> HintCode:
        """Why no face is followed."""
        return HintCode.PERSON_HIDDEN if self._person else self._why_nobody

    @property
    def follows_the_enrolled(self) -> bool:
        return self._person is not None and self._matcher.is_enrolled(self._person.appearance)

    def faces(self) -> MeetingFaces:
        height, width = self._picture.shape[:2]
        followed = self._track.face.region if self._track else None
        return MeetingFaces(
            width=width,
            height=height,
            followed=_box(followed, width, height) if followed else None,
            chosen_by=self._person.chosen_by if self._person else None,
            others=[_box(x, width, height) for x in self._faces if not self._is_followed(x)],
        )

    def choose(self, point: Point) -> None:
        """Takes an agent's choice. From now on, mien picks nobody by itself."""
        self._meeting = replace(self._meeting, by_enrolment=False, by_being_alone=False)
        self._point = point
        self._point_until = None
        self._scan = None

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
        elif not self._track and _is_new_layout(previous, picture):
            self._frequent_until = slot + FREQUENT_FOR_FRAMES
        if self._track and not self._track.goes_on_in(picture):
            region = self._track.face.region
            self._confirm_track()
            self._lose_track()
            self._try_as_person(region)
        self._go_on_scanning()
        return picture, self._track.face if self._track else None

    def sees_second_face(self, picture: Array) -> bool:
        """Other faces are no obstacle in a meeting."""
        return False

    def confirm(self) -> list[range]:
        """Gives the slots whose face, it has turned out, may not have been the person's."""
        self._confirm_track()
        disowned = self._disowned
        self._disowned = []
        return disowned

    def _confirm_track(self) -> None:
        person = self._person
        if not (person and self._track and (seen := self._track.measure(self._matcher))):
            return
        if self._matcher.is_another(seen, person.appearance):
            self._disowned.append(range(self._confirmed_until, self._slot + 1))
            self._lose_track()
            return
        self._confirmed_until = self._slot
        person.looks.append(seen)
        if person.chosen_by == "alone" and self._matcher.is_enrolled(person.appearance):
            person.chosen_by = "profile"

    def _lose_track(self) -> None:
        self._track = None
        self._seek_afresh()

    def _seek_afresh(self) -> None:
        self._candidates = []
        self._scan = None
        self._frequent_until = self._slot + FREQUENT_FOR_FRAMES

    def _follow(self, track: Track) -> None:
        self._confirm_track()  # of a smaller tile
        self._track = track
        self._confirmed_until = self._slot
        self._candidates = []

    def _go_on_scanning(self) -> None:
        if self._point:
            self._point_until = self._point_until or self._slot + POINT_WAITS_FRAMES
            if self._slot > self._point_until:
                self._point = None
        is_seeking = bool(self._point) or not self._track
        is_frequent = bool(self._point) or (is_seeking and self._slot < self._frequent_until)
        pause = FREQUENT_SCAN_FRAMES if is_frequent else RARE_SCAN_FRAMES
        if not self._scan and self._slot >= self._scan_began + pause:
            self._scan = self._scan_picture()
            self._scan_began = self._slot
        allowed = WORK_A_FRAME_WHILE_SEEKING if is_seeking else WORK_A_FRAME_WHILE_FOLLOWING
        self._work = min(self._work, 0) + allowed
        while self._scan and self._work > 0:
            if (cost := next(self._scan, None)) is None:
                self._scan = None
            self._work -= cost or 0

    def _scan_picture(self) -> Iterator[int]:
        """Gives the cost of each step. Every step looks at the newest picture."""
        found: list[Region] = []
        for area in gallery_areas(self._picture):
            faces = find_faces(self._runner, self._picture, area, MIN_CONFIDENCE)
            yield 1
            for face in faces:
                if len(found) < MAX_FACES and not any(map(face.overlaps, found)):
                    found.append(face)
                    if self._may_be_person(face):
                        self._try_as_person(face)
                        yield COST_OF_A_LOOK
        self._faces = found
        if self._point:
            self._pick_at(self._point)
        if not self._person:
            yield from self._pick()
        elif self._person.chosen_by == "alone" and self._matcher.has_enrolment:
            self._give_up_if_in_company(self._person)

    def _is_followed(self, face: Region) -> bool:
        return self._track is not None and face.overlaps(self._track.face.region)

    def _may_be_person(self, face: Region) -> bool:
        if not self._person or self._is_followed(face):
            return False
        if not self._track:
            return True
        side = self._track.face.region.side
        return side < SMALL_UNDER_PIXELS and face.side > LARGER_BY * side

    def _look_at(self, face: Region) -> tuple[Candidate, Track] | None:
        """Adds one look to the candidate in this place, if a face is there."""
        track = Track.begin(self._runner, self._picture, face)
        if not (track and (seen := track.measure(self._matcher))):
            return None
        region = track.face.region
        others = [x for x in self._candidates if not region.overlaps(x.region)]
        candidate = next((x for x in self._candidates if x not in others), Candidate(region))
        if candidate.looks and self._matcher.is_another(seen, candidate.appearance):
            candidate.looks.clear()
        candidate.region = region
        candidate.looks.append(seen)
        self._candidates = [*others[-MAX_FACES:], candidate]
        return candidate, track

    def _try_as_person(self, face: Region) -> None:
        if self._person and (looked := self._look_at(face)):
            candidate, track = looked
            if self._is_person(candidate.appearance, self._person):
                self._follow(track)

    def _is_person(self, seen: Appearance, person: _Person) -> bool:
        matcher = self._matcher
        known = person.appearance
        are_enrolled = matcher.is_enrolled(seen) and matcher.is_enrolled(known)
        return matcher.is_same(seen, known) or (
            are_enrolled and not matcher.is_another(seen, known)
        )

    def _pick(self) -> Iterator[int]:
        """Picks the person among the faces of the last scan, or notes why it cannot."""
        self._why_nobody = self._why_nobody if self._faces else HintCode.NO_FACE
        by_enrolment = self._meeting.by_enrolment and self._matcher.has_enrolment
        if self._faces and not (by_enrolment or self._meeting.by_being_alone):
            self._why_nobody = HintCode.LISTENING if self._point else HintCode.CHOOSE_FACE
            return
        present: list[Candidate] = []
        for face in self._faces:
            if (looked := self._look_at(face)) and looked[0] not in present:
                present.append(looked[0])
            yield COST_OF_A_LOOK
        self._candidates = present
        if len(present) > 1:
            self._meeting = replace(self._meeting, by_being_alone=False)
        if not any(len(x.looks) >= MIN_SCANS_TO_CHOOSE for x in present):
            return
        match = best_match(present, self._matcher) if by_enrolment else HintCode.CHOOSE_FACE
        if isinstance(match, Candidate):
            self._take(match, "profile")
        elif self._meeting.by_being_alone:
            self._take(present[0], "alone")
        else:
            self._why_nobody = match

    def _pick_at(self, point: Point) -> None:
        height, width = self._picture.shape[:2]
        face = face_at(point.x * width, point.y * height, self._faces)
        if not (face and is_for(point, width, height)):
            return
        if self._person and self._is_followed(face):
            self._person.chosen_by = "agent"
            self._point = None
        elif (looked := self._look_at(face)) and len(looked[0].looks) >= MIN_SCANS_TO_CHOOSE:
            self._take(looked[0], "agent")
            self._point = None

    def _take(self, candidate: Candidate, chosen_by: ChosenBy) -> None:
        seen = candidate.appearance
        if earlier := self._last_person:
            is_new = not self._is_person(seen, earlier)
        else:
            is_new = self._meeting.was_trusted and not self._matcher.is_enrolled(seen)
        if is_new:
            self._has_changed = True
            self._disowned.append(range(self._slot))
        looks = earlier.looks if earlier and not is_new else candidate.looks
        self._person = self._last_person = _Person(chosen_by, deque(looks, REMEMBERED_SECONDS))
        self._track = None
        if track := Track.begin(self._runner, self._picture, candidate.region):
            self._follow(track)

    def _give_up_if_in_company(self, person: _Person) -> None:
        """Someone who does not match was picked for being alone. Now they may be a bystander."""
        others = (x for x in self._faces if not self._is_followed(x))
        tracks = (Track.begin(self._runner, self._picture, face) for face in others)
        is_beside = self._track and any(x and not self._is_followed(x.face.region) for x in tracks)
        is_instead = any(
            len(x.looks) >= LOOKS_AT_ANOTHER
            and self._matcher.is_another(x.appearance, person.appearance)
            for x in self._candidates
        )
        if is_beside or is_instead:
            self._meeting = replace(self._meeting, by_being_alone=False)
            self._disowned.append(range(self._slot + 1))
            self._why_nobody = HintCode.NOBODY_MATCHES
            self._person = None
            self._track = None
            self._frequent_until = self._slot + FREQUENT_FOR_FRAMES


def _is_new_layout(before: Array, after: Array) -> bool:
    first, second = (x[::THUMBNAIL_STEP, ::THUMBNAIL_STEP].astype(int) for x in (before, after))
    return bool(np.abs(first - second).mean() > NEW_LAYOUT_FROM)


def _box(face: Region, width: int, height: int) -> Box:
    half = face.side / MARGIN / 2
    left, right = np.clip([face.x - half, face.x + half], 0, width) / width
    top, bottom = np.clip([face.y - half, face.y + half], 0, height) / height
    x, y, wide, high = np.round([left, top, right - left, bottom - top], 3).tolist()
    return Box(x=x, y=y, width=wide, height=high)
