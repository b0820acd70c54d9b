"""Plain measurements on landmarks, shaped [..., 468, 3]."""

import math

import numpy as np

from detector.units import LANDMARKS, Array

OUTER_EYE_CORNERS = (33, 263)
EYELIDS = ((159, 145), (386, 374))
INNER_LIPS = (13, 14)
MOUTH_CORNERS = (61, 291)
FOREHEAD = 10
CHIN = 152


def mouth_opening(landmarks: Array) -> Array:
    """The gap between the lips, as a share of the distance between the eyes' outer corners."""
    eyes = np.linalg.norm(_line(landmarks, *OUTER_EYE_CORNERS), axis=-1)
    opening: Array = np.linalg.norm(_line(landmarks, *INNER_LIPS), axis=-1) / eyes.clip(1e-6)
    return opening


def radius_of(centred: Array) -> float:
    """The root mean square of one face's landmarks, which have a mean of zero."""
    return float(np.sqrt(np.square(centred).sum() / LANDMARKS))


def degrees_from_frontal(landmarks: Array) -> float:
    # The face's normal, written out: `np.cross` would take as long as cropping the picture.
    (a, b, c), (d, e, f) = (
        _line(landmarks, *x).tolist() for x in (OUTER_EYE_CORNERS, (FOREHEAD, CHIN))
    )
    return math.degrees(math.atan2(math.hypot(b * f - c * e, c * d - a * f), a * e - b * d))


def yaw_and_pitch(landmarks: Array) -> tuple[Array, Array]:
    """In degrees: towards the person's own left in a picture that is not mirrored, and upwards."""
    across = _line(landmarks, *OUTER_EYE_CORNERS)
    down = _line(landmarks, FOREHEAD, CHIN)
    yaw, pitch = (np.arctan2(x[..., 2], np.hypot(x[..., 0], x[..., 1])) for x in (across, down))
    return np.degrees(yaw), -np.degrees(pitch)


def _line(landmarks: Array, start: int, end: int) -> Array:
    return np.subtract(landmarks[..., end, :], landmarks[..., start, :], dtype=np.float32)
