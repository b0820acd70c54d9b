"""One face over unbroken frames."""

from collections import deque

import numpy as np

from detector.face.geometry import degrees_from_frontal, radius_of
from detector.face.regions import Region
from detector.face.tracker import Face, FaceTracker
from detector.runtime import Runner
from detector.units import FPS, Array
from streaming.features.video import MAX_DEGREES_FROM_FRONTAL, MIN_RADIUS_PIXELS
from streaming.meeting.appearance import Appearance, Matcher, thumbnail

# In grey levels, over the face. From one frame to the next a face changes by about 3, and by 16
# when it moves fast. Another person in its place changes it by over 22.
CUT_FROM = 18.0
CUT_TO_A_DOUBLE_FROM = 8.0  # a forgery can have the person's face, room and light
MEASURED_FRAMES = FPS // 2
# Of `apart_from`. Two tiles of one video are about 0.07 apart, and two moments of it about 0.3.
COPY_WITHIN = 0.13
NO_COPY_BEYOND = 0.2
CLOSEUP_RADII = 3
CLOSEUP_PIXELS = 16


class Track:
    """It ends at a cut in the picture, as the face mesh would go on with whoever is there."""

    def __init__(self, tracker: FaceTracker, picture: Array, face: Face) -> None:
        self.face = face
        self._tracker = tracker
        self._picture = picture
        self._frontal: deque[Face] = deque(maxlen=MEASURED_FRAMES)  # since the last measurement
        self._frontal_picture = picture
        self._note(picture, face)

    @classmethod
    def begin(cls, runner: Runner, picture: Array, rough: Region) -> "Track | None":
        """None if there is no face in that region."""
        tracker = FaceTracker(runner)
        face = tracker.begin_with(picture, rough)
        return cls(tracker, picture, face) if face else None

    @property
    def is_too_small(self) -> bool:
        return self._radius() < MIN_RADIUS_PIXELS

    def colours(self) -> Array:
        return thumbnail(self._picture, self.face.region)

    def apart_from(self, other: "Track") -> float:
        """How unlike the two faces' pixels are just now, whatever their sizes."""
        return float(np.linalg.norm(self._closeup() - other._closeup()))

    def goes_on_in(self, picture: Array, has_double: bool) -> bool:
        """Takes the next frame."""
        if picture.shape != self._picture.shape:
            return False
        cut_from = CUT_TO_A_DOUBLE_FROM if has_double else CUT_FROM
        if self.face.region.change(self._picture, picture) > cut_from:
            return False
        if not (face := self._tracker.track(picture, may_search=False)):
            return False
        self._note(picture, face)
        return True

    def measure(self, matcher: Matcher) -> Appearance | None:
        """Of the newest frames that were not measured yet. None if all were turned away."""
        if not self._frontal:
            return None
        appearance = matcher.measure(self._frontal_picture, self._frontal)
        self._frontal.clear()
        return appearance

    def _note(self, picture: Array, face: Face) -> None:
        self.face = face
        self._picture = picture
        if degrees_from_frontal(face.landmarks) <= MAX_DEGREES_FROM_FRONTAL:
            self._frontal.append(face)
            self._frontal_picture = picture

    def _radius(self) -> float:
        return radius_of(self.face.landmarks - self.face.landmarks.mean(0))

    def _closeup(self) -> Array:
        """Of the face alone, as the tile may end right beside it."""
        x, y, _ = self.face.landmarks.mean(0).tolist()
        region = Region(x, y, CLOSEUP_RADII * self._radius(), self.face.region.angle)
        return thumbnail(self._picture, region, CLOSEUP_PIXELS)
