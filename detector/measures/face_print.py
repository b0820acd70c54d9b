"""A few numbers by which a face is found among many."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from detector.measures.shape_metric import ShapeMetric
from detector.units import FACE_VALUES, Array

# How rarely a stranger's face is this near, in factors of ten, is a line in the distance.
# docs/measurements.md says how the two lines were fitted: with the recogniser, and by shape alone.
RARITY_BY_FACE = (12.55, -16.6)
RARITY_BY_SHAPE = (11.4, -13.2)
SHARE_OF_SHAPE = 0.25  # of the distance, where the recogniser saw both faces


@dataclass(frozen=True)
class FacePrint:
    shape: Array
    face: Array | None  # the recogniser's, if it was installed

    def to_bytes(self) -> bytes:
        face = np.zeros(FACE_VALUES) if self.face is None else self.face
        return np.concatenate([face, self.shape]).astype(np.float16).tobytes()


def rows_of(prints: Sequence[bytes]) -> Array:
    """Stored prints of one basis, as [N,128+S]."""
    return np.frombuffer(b"".join(prints), np.float16).reshape(len(prints), -1).astype(np.float32)


def distances(row: Array, others: Array, metric: ShapeMetric | None) -> tuple[Array, Array]:
    """To each of the others, and whether that rests on the recogniser too."""
    face, shape = np.split(row, [FACE_VALUES])
    faces, shapes = np.split(others, [FACE_VALUES], 1)
    by_shape = metric.distances(shape, shapes) if metric else np.linalg.norm(shapes - shape, axis=1)
    squares = np.einsum("ij,ij->i", faces, faces)
    by_face = np.sqrt((squares - 2 * faces @ face + face @ face).clip(0))
    has_faces = (squares > 0) & face.any()
    both = by_face + SHARE_OF_SHAPE * (by_shape - by_face)
    return np.where(has_faces, both, by_shape), has_faces


def rarities(row: Array, others: Array, metric: ShapeMetric | None) -> Array:
    """For each of the others: 4 means that one stranger in 10,000 is as like this face."""
    apart, has_faces = distances(row, others, metric)
    by_face, by_shape = (at + slope * apart for at, slope in (RARITY_BY_FACE, RARITY_BY_SHAPE))
    return np.where(has_faces, by_face, by_shape)
