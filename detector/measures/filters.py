"""Filters along time, for rows of which only some are valid. Widths are in frames."""

import cv2
import numpy as np

from detector.units import Array

JITTER_WIDTH = 0.7  # anything faster is the camera's noise and the frame rate's judder
SYLLABLE_WIDTH = 4.0  # anything slower is mood and pose


def smooth(values: Array, valid: Array, width: float) -> Array:
    """A Gaussian mean of the valid rows nearby. Invalid rows come back as zeros."""
    weighted = np.column_stack([values * valid[:, None], valid]).astype(np.float32)
    summed = cv2.GaussianBlur(weighted, (1, 0), 1, sigmaY=width, borderType=cv2.BORDER_CONSTANT)
    smoothed: Array = summed[:, :-1] / summed[:, -1:].clip(1e-6) * valid[:, None]
    return smoothed


def band(
    values: Array, valid: Array, fast: float = JITTER_WIDTH, slow: float = SYLLABLE_WIDTH
) -> Array:
    passed: Array = smooth(values, valid, fast) - smooth(values, valid, slow)
    return passed


def delay(rows: Array, frames: int) -> Array:
    delayed: Array = rows[(np.arange(len(rows)) - frames).clip(0, len(rows) - 1)]
    return delayed


def unit_columns(columns: Array) -> Array:
    scaled: Array = columns / np.linalg.norm(columns, axis=0).clip(1e-6)
    return scaled
