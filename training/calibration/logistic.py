"""Weighted logistic regression whose slopes are known to share a sign."""

import numpy as np

from detector.calibration.fusion import Line
from detector.units import Array

RIDGE = 0.0005  # windows are many and people few, so the data never earn a very steep line
NEWTON_STEPS = 12


def fit_line(inputs: Array, is_owner: Array, weights: Array, scales: Array, sign: int) -> Line:
    """Fits `scales × line(inputs)` as log-odds. A slope of the wrong sign is held at zero."""
    weights = weights / weights.sum()
    centre = weights @ inputs
    spread = np.sqrt(weights @ np.square(inputs - centre)).clip(1e-6)
    design = np.column_stack([(inputs - centre) / spread, np.ones(len(inputs))]) * scales[:, None]
    free = np.ones(design.shape[1], bool)
    while True:
        fitted = _newton(design * free, is_owner, weights)
        worst = int((sign * fitted[:-1]).argmin())
        if sign * fitted[worst] >= 0:
            slopes = fitted[:-1] / spread
            return Line(slopes=slopes.tolist(), bias=float(fitted[-1] - slopes @ centre))
        free[worst] = False


def _newton(design: Array, is_owner: Array, weights: Array) -> Array:
    fitted = np.zeros(design.shape[1])
    for _ in range(NEWTON_STEPS):
        chance = 0.5 + 0.5 * np.tanh(design @ fitted / 2)
        gradient = design.T @ (weights * (chance - is_owner)) + RIDGE * fitted
        curvature = (design.T * weights * chance * (1 - chance)) @ design
        fitted -= np.linalg.solve(curvature + RIDGE * np.eye(len(fitted)), gradient)
    return fitted
