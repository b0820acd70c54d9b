"""FLAME at the tracker's landmarks, with its neck and eyes at rest.

Points are [..., 3, landmarks], centred, in FLAME's axes: y up and z towards the viewer.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from detector.units import Array

SHAPE_DIRECTIONS = 100  # the first of FLAME's 300
EXPRESSION_DIRECTIONS = 50  # the first of its 100
# The rows of `Flame.tables`, after the template's.
SHAPE = slice(1, 1 + SHAPE_DIRECTIONS)
EXPRESSION = slice(SHAPE.stop, SHAPE.stop + EXPRESSION_DIRECTIONS)
CORRECTIVES = slice(EXPRESSION.stop, None)

IDENTITY = np.eye(3, dtype=np.float32)
TURNS = np.cross(IDENTITY[None], IDENTITY[:, None])  # `TURNS[k] @ x` is axis k crossed with x


@dataclass(frozen=True, repr=False)
class Flame:
    """The model. A jaw that turns by R puts the landmarks at exactly `rest + (R - I) @ lever`."""

    id: str  # of the content of both files
    landmarks: Array  # [L]: which of the tracker's it has
    tables: Array  # [160,2,3,L]: what each value adds to the rest and to the lever

    @cached_property
    def size(self) -> float:
        """The landmarks' root-mean-square radius."""
        return float(np.sqrt(np.square(self.tables[0, 0]).sum(0).mean()))

    def neutral(self, shape: Array) -> Array:
        """The rest and the lever of a face with no expression."""
        neutral: Array = self.tables[0] + np.tensordot(shape, self.tables[SHAPE], 1)
        return neutral

    def pose(self, neutral: Array, expression: Array, jaw: Array) -> tuple[Array, Array]:
        """Each frame's landmarks, and how they move with each of the jaw's three values."""
        bend = rotation_matrices(jaw) - IDENTITY
        values = np.hstack([expression, bend.reshape(-1, 9)])
        moved = neutral + np.tensordot(values, self.tables[EXPRESSION.start :], 1)
        rest, lever = moved.swapaxes(0, 1)

        nudge = 1e-3
        nudged = rotation_matrices(jaw[:, None] + nudge * IDENTITY) - IDENTITY
        rates = (nudged - bend[:, None]) / nudge
        slopes = np.tensordot(rates.reshape(-1, 3, 9), self.tables[CORRECTIVES, 0], 1)
        slopes += (rates.reshape(-1, 9, 3) @ lever).reshape(slopes.shape)
        return rest + bend @ lever, slopes


def rotation_matrices(vectors: Array) -> Array:
    """From axis times angle, by Rodrigues' formula."""
    half_turns = np.linalg.norm(vectors, axis=-1)[..., None, None] / np.pi
    cross = np.tensordot(vectors, TURNS, 1)
    turned = np.sinc(half_turns) * cross + np.sinc(half_turns / 2) ** 2 / 2 * (cross @ cross)
    matrices: Array = IDENTITY + turned
    return matrices
