"""Is this the face of the enrolment, or of an ID portrait? A face swap is made to pass it."""

import numpy as np

from detector.units import Array

# dlib's customary 0.6 takes many strangers for one person. docs/accuracy.md has the error rates.
ENROLMENT_WITHIN = 0.5
PORTRAIT_WITHIN = 0.55  # a portrait is one small picture, and years old
LOG_ODDS_A_UNIT = 10.0  # of distance: the first 0.05 too far stops a call, and more accuses it
MIN_FACES = 2  # one frame may have caught a hand or a blur
MIN_CLARITY = 0.75


def mean_face(faces: Array) -> Array | None:
    encoded = _encoded(faces)
    return encoded.mean(0) if len(encoded) else None


def distance(faces: Array, known: Array | None) -> float | None:
    """Of the nearest among the faces and their mean, so that only a steady mismatch counts."""
    encoded = _encoded(faces)
    if known is None or len(encoded) < MIN_FACES:
        return None
    return float(np.linalg.norm(np.vstack([encoded, encoded.mean(0)]) - known, axis=1).min())


def usual_distance(faces: Array, known: Array | None) -> float | None:
    """Of the median face, so that a few faces of the right person excuse nothing."""
    encoded = _encoded(faces)
    if known is None or not len(encoded):
        return None
    return float(np.linalg.norm(np.median(encoded, 0) - known))


def evidence(found: float | None, within: float, clarity: float) -> float | None:
    """None where it cannot tell, as when a poor picture could explain a mismatch."""
    if found is None or (found > within and clarity < MIN_CLARITY):
        return None
    return LOG_ODDS_A_UNIT * (within - found)


def _encoded(faces: Array) -> Array:
    """In `Features.faces`, zeros stand for a face that was not encoded."""
    encoded: Array = faces[faces.any(1)].astype(np.float32)
    return encoded
