"""How far apart two face shapes are, given how shapes vary within a person and between people.

A squeezed picture, a near lens or a laugh moves a shape far, but in directions that it moves in for
everyone. Those count for little.
"""

from dataclasses import dataclass

import numpy as np

from detector.units import Array


@dataclass(frozen=True)
class ShapeMetric:
    centre: Array  # [S]: the average face
    axes: Array  # [S,S]: along each, one person's shapes have a variance of one
    between: Array  # [S]: the variance between people along each

    def distance(self, first: Array, second: Array) -> float:
        """On the scale of a plain distance between shapes: two strangers are about 1 apart."""
        return float(self.distances(first, second[None])[0])

    def distances(self, shape: Array, others: Array) -> Array:
        one = (shape - self.centre) @ self.axes
        many = (others - self.centre) @ self.axes
        apart = np.square(many - one) @ (self.between / (self.between + 1))
        # Unusual faces vary more. The constant keeps two such strangers from passing as alike.
        unusual = (np.square(many) + np.square(one)) @ (1 / (self.between + 1)) + 2 * one.size
        each: Array = np.sqrt(apart / unusual)
        return each

    def to_array(self) -> Array:
        return np.vstack([self.centre, self.between, self.axes], dtype=np.float32)

    @classmethod
    def from_array(cls, rows: Array) -> "ShapeMetric":
        return cls(rows[0], rows[2:], rows[1])
