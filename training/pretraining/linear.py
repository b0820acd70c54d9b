"""The linear algebra that the front end's parts share."""

import numpy as np

from detector.units import Array


def scatter(rows: Array) -> Array:
    centred = rows - rows.mean(0, dtype=np.float64)
    total: Array = centred.T @ centred
    return total


def whitening(covariance: Array, ridge: float = 0.0) -> Array:
    """The largest variances first. `ridge` is in mean variances."""
    variances, directions = np.linalg.eigh(covariance)
    whiten: Array = directions / np.sqrt((variances + ridge * variances.mean()).clip(1e-12))
    return whiten[:, ::-1]
