"""The expression fitter with FLAME's jaw and expression as its 53 values."""

from dataclasses import dataclass, replace

import numpy as np

from detector.face.basis import Basis
from detector.face.flame.fit import FlameParameters, fit_frames, fit_shape
from detector.face.flame.model import Flame
from detector.units import Array


@dataclass(frozen=True)
class FlameBasis(Basis):
    """A basis on FLAME. `to_expression` is [53,53], and only evens out the values' spreads.

    Face shape and gestures are measured as on the learned basis, so their thresholds hold. They
    need the cheeks and the chin, where FLAME's embedding has no landmark.
    """

    flame: Flame
    held_shape: Array | None = None  # without it, each clip gets a shape of its own

    def parameters(self, landmarks: Array) -> FlameParameters:
        shape = self.flame_shape(landmarks) if self.held_shape is None else self.held_shape
        return fit_frames(self.flame, landmarks, shape)

    def flame_shape(self, landmarks: Array) -> Array:
        return fit_shape(self.flame, landmarks)

    def holding(self, flame_shape: Array | None) -> "FlameBasis":
        return replace(self, held_shape=flame_shape)

    def _values(self, landmarks: Array, chosen: Array | slice, moves: Array) -> Array:
        fitted = self.parameters(landmarks[chosen])
        spoken = np.hstack([fitted.jaw, fitted.expression])  # like any basis, the strongest first
        values = np.zeros((len(landmarks), spoken.shape[1]), np.float32)
        values[chosen] = spoken - spoken.mean(0)
        return values
