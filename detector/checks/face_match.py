"""Is this the face of the enrolment, or of an ID portrait? A face swap is made to pass it."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from detector.checks.base import Footage, Readings, VetoCheck, Window, Wording
from detector.face.closeups import encode_face
from detector.features import Extractor, Features, RawSecond
from detector.reference import Enrolled
from detector.runtime import Runner
from detector.units import FACE_VALUES, Array

# dlib's customary 0.6 takes many strangers for one person.
ENROLMENT_WITHIN = 0.5
PORTRAIT_WITHIN = 0.55  # a portrait is one small picture, and years old
LOG_ODDS_A_UNIT = 10.0  # of distance: the first 0.05 too far stops a call, and more accuses it
MIN_FACES = 2  # one frame may have caught a hand or a blur
NEWEST_WAVER_BY = 0.1  # they are judged alone too, so that a change of person shows soon
MIN_CLARITY = 0.75
FACE_EVERY_STILLS = 2  # more would tell people apart no better


class Faces(Extractor):
    """The face encoder's output, where it is installed."""

    name = "faces"
    shape = (FACE_VALUES,)

    def __init__(self, runner: Runner) -> None:
        super().__init__(runner)
        self._numbers = count()

    def extract(self, second: RawSecond) -> Iterator[Array]:
        for still in second.stills:
            is_due = next(self._numbers) % FACE_EVERY_STILLS == 0
            yield encode_face(self._runner, *still) if is_due else np.zeros(FACE_VALUES)


class Distances(NamedTuple):
    """From the known face to those of a window."""

    nearest: float  # among them and their mean, so that only a steady mismatch counts
    newest: float


class FaceMatch(VetoCheck[Distances]):
    name = "face_match"
    extractors = (Faces,)
    wording = Wording(
        title="Face match",
        passed="The face was like the enrolment or portrait. That never vouches for a call alone.",
        failed="The face was unlike the enrolment or portrait.",
        not_run="It needs the face recogniser, an enrolment or portrait, and a clear picture.",
    )

    def enrol(self, footage: Footage) -> Enrolled | None:
        faces = encoded_faces([clip.features for clip in footage.whole])
        return {"face": faces.mean(0)} if len(faces) else None

    def read(self, window: Window, enrolled: Enrolled | None) -> Distances | None:
        known = enrolled["face"] if enrolled else window.portrait
        faces = encoded_faces([window.features])
        if known is None or len(faces) < MIN_FACES:
            return None
        apart = np.linalg.norm(np.vstack([faces.mean(0), faces]) - known, axis=1)
        nearest = max(apart.min(), apart[-MIN_FACES:].min() - NEWEST_WAVER_BY)
        return Distances(float(nearest), float(apart[-1]))

    def veto(self, reading: Distances, readings: Readings) -> float | None:
        within = PORTRAIT_WITHIN if readings.is_first_contact else ENROLMENT_WITHIN
        if reading.nearest > within and readings.clarity < MIN_CLARITY:
            return None  # the poor picture could explain it
        return LOG_ODDS_A_UNIT * (within - reading.nearest)


def encoded_faces(clips: Sequence[Features]) -> Array:
    faces = np.concatenate([Faces.rows(clip) for clip in clips])
    encoded: Array = faces[faces.any(1)].astype(np.float32)
    return encoded
