"""Tells the people of a meeting apart. It decides whose face is checked, and vouches for nobody.

Faces are compared by the recogniser, or else by their shapes. Within one meeting the colours in and
around a face must agree too, as a shape is unsure and a forgery copies both.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from detector.checks import face_match, face_shape
from detector.examiner import Examiner
from detector.face.closeups import encode_face
from detector.face.geometry import radius_of
from detector.face.regions import Region
from detector.face.tracker import Face
from detector.units import Array

# One frame's shape is unsure, so any finding that rests on few looks must be clearer by this much.
SHAPE_MARGIN_BY_LOOKS = {1: 0.12, 4: 0.03, 8: 0.0}
FRAMES_A_LOOK = 4  # neighbouring frames say nearly the same

SAMPLED_PIXELS = 96
COLOUR_PIXELS = 8
# One camera at two moments is about 0.2 apart, and another person or room about 1.1.
SAME_COLOURS_WITHIN = 0.5
OTHER_COLOURS_BEYOND = 0.7


class Limits(NamedTuple):
    """The largest distances between two appearances of one person."""

    embedding: float
    shape: float


ENROLMENT = Limits(face_match.ENROLMENT_WITHIN, 0.68)
PORTRAIT = ENROLMENT._replace(embedding=face_match.PORTRAIT_WITHIN)
SAME_MEETING = Limits(0.42, face_shape.SAME_FACE_WITHIN)
ANOTHER_BEYOND = Limits(0.5, face_shape.SAME_FACE_WITHIN)


class Appearance(NamedTuple):
    shape: Array | None
    embedding: Array | None
    colours: Sequence[Array] = ()  # a thumbnail of each moment
    looks: int = 1  # of which it is the mean

    @classmethod
    def mean(cls, parts: Sequence["Appearance"]) -> "Appearance":
        looks = [part.looks for part in parts]

        def of(rows: list[Array | None]) -> Array | None:
            return None if rows[0] is None else np.average(np.array(rows), 0, looks)

        return cls(
            shape=of([part.shape for part in parts]),
            embedding=of([part.embedding for part in parts]),
            colours=[row for part in parts for row in part.colours],
            looks=sum(looks),
        )

    def colours_from(self, others: Sequence[Array]) -> float:
        """The distance at the two moments that are most alike."""
        return float(np.linalg.norm(np.array(self.colours)[:, None] - others, axis=2).min())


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
            shape["shape"] if shape else None, face["face"] if face else examiner.portrait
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
        colours = thumbnail(picture, faces[-1].region)
        return Appearance(shape, embedding, [colours], max(1, len(faces) // FRAMES_A_LOOK))

    def is_enrolled(self, seen: Appearance) -> bool:
        return self._distance(seen, self._enrolled, self._limits, -_margin(seen)) < 1

    def is_same(self, seen: Appearance, known: Appearance) -> bool:
        """Whether these are one person at one camera. It may be neither this nor `is_another`."""
        are_alike = known.colours_from(seen.colours) < SAME_COLOURS_WITHIN
        return are_alike and self._distance(seen, known, SAME_MEETING, 0) < 1

    def is_another(self, seen: Appearance, known: Appearance) -> bool:
        if known.colours_from(seen.colours) > OTHER_COLOURS_BEYOND:
            return True
        return self._distance(seen, known, ANOTHER_BEYOND, max(map(_margin, (seen, known)))) > 1

    def _distance(
        self, seen: Appearance, known: Appearance, limits: Limits, margin: float
    ) -> float:
        """As a share of the limit."""
        if seen.embedding is not None and known.embedding is not None:
            return float(np.linalg.norm(seen.embedding - known.embedding)) / limits.embedding
        if seen.shape is None or known.shape is None:
            return np.inf
        return face_shape.distance(seen.shape, known.shape, self._metric) / (limits.shape + margin)


def thumbnail(picture: Array, region: Region, pixels: int = COLOUR_PIXELS) -> Array:
    """As a vector of length one, which the picture's size, brightness and contrast leave alone."""
    crop = region.crop(picture, SAMPLED_PIXELS)
    values = cv2.resize(crop, (pixels, pixels), interpolation=cv2.INTER_AREA).ravel().astype(float)
    values -= values.mean()
    unit: Array = values / max(1.0, float(np.linalg.norm(values)))
    return unit


def _margin(appearance: Appearance) -> float:
    margins = SHAPE_MARGIN_BY_LOOKS
    return float(np.interp(appearance.looks, [*margins], [*margins.values()]))
