"""Tells the people of a meeting apart: with the face recogniser, or else by their faces' shapes.

It only decides whose face is checked. It never vouches for anyone.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from detector.checks import face_match, face_shape
from detector.examiner import Examiner
from detector.face.closeups import encode_face
from detector.face.geometry import radius_of
from detector.face.tracker import Face
from detector.units import Array

# One frame's shape is unsure, so any finding that rests on few looks must be clearer by this much.
SHAPE_MARGIN_BY_LOOKS = {1: 0.12, 4: 0.03, 8: 0.0}
FRAMES_A_LOOK = 4  # neighbouring frames say nearly the same


class Limits(NamedTuple):
    """The largest distances between two appearances of one person."""

    embedding: float
    shape: float


ENROLMENT = Limits(face_match.ENROLMENT_WITHIN, 0.68)
PORTRAIT = ENROLMENT._replace(embedding=face_match.PORTRAIT_WITHIN)
SAME_MEETING = Limits(0.42, 0.65)
ANOTHER_BEYOND = Limits(0.5, face_shape.SAME_FACE_WITHIN)


class Appearance(NamedTuple):
    shape: Array | None
    embedding: Array | None
    looks: int  # of which it is the mean

    @classmethod
    def mean(cls, parts: Sequence["Appearance"]) -> "Appearance":
        looks = [part.looks for part in parts]

        def of(rows: list[Array | None]) -> Array | None:
            return None if rows[0] is None else np.average(np.array(rows), 0, looks)

        return cls(of([x.shape for x in parts]), of([x.embedding for x in parts]), sum(looks))


class Matcher:
    """Compares faces with each other, and with the session's profile or portrait."""

    def __init__(self, examiner: Examiner) -> None:
        self._runner = examiner.runner
        self._basis = examiner.checkpoint.front_end.basis
        self._metric = examiner.calibration.shape_metric
        self._uses_recogniser = face_match.FaceMatch.name not in examiner.checks_off
        shape = face_shape.FaceShape().enrolled(examiner.reference)
        face = face_match.FaceMatch().enrolled(examiner.reference)
        self._limits = ENROLMENT if examiner.reference else PORTRAIT
        self._enrolled = Appearance(
            shape["shape"] if shape else None, face["face"] if face else examiner.portrait, looks=1
        )
        self.has_enrolment = bool(shape) or self._enrolled.embedding is not None

    def measure(self, picture: Array, faces: Sequence[Face]) -> Appearance:
        """Takes one face in successive frames. `picture` is the last of those."""
        centred = [face.landmarks - face.landmarks.mean(0) for face in faces]
        shape = self._basis.shape(np.array([x / radius_of(x) for x in centred]))
        embedding = None
        if self._uses_recogniser:
            encoded = encode_face(self._runner, picture, faces[-1].landmarks)
            embedding = encoded if encoded.any() else None
        return Appearance(shape, embedding, max(1, len(faces) // FRAMES_A_LOOK))

    def from_enrolment(self, seen: Appearance) -> float:
        """A distance that is under one for a match."""
        return self._distance(seen, self._enrolled, self._limits, -_margin(seen))

    def is_enrolled(self, seen: Appearance) -> bool:
        return self.from_enrolment(seen) < 1

    def is_same(self, seen: Appearance, known: Appearance) -> bool:
        """Whether these are clearly one person. If neither this nor `is_another`, it is unsure."""
        return self._distance(seen, known, SAME_MEETING, -_margin(seen)) < 1

    def is_another(self, seen: Appearance, known: Appearance) -> bool:
        return self._distance(seen, known, ANOTHER_BEYOND, max(map(_margin, (seen, known)))) > 1

    def _distance(
        self, seen: Appearance, known: Appearance, limits: Limits, margin: float
    ) -> float:
        if seen.embedding is not None and known.embedding is not None:
            return float(np.linalg.norm(seen.embedding - known.embedding)) / limits.embedding
        if seen.shape is None or known.shape is None:
            return np.inf
        return face_shape.distance(seen.shape, known.shape, self._metric) / (limits.shape + margin)


def _margin(appearance: Appearance) -> float:
    margins = SHAPE_MARGIN_BY_LOOKS
    return float(np.interp(appearance.looks, [*margins], [*margins.values()]))
