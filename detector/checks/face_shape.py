"""Has this face the enrolled one's proportions? A forgery's has too."""

import numpy as np

from detector.checks.readings import Comparison, Doubts
from detector.face.basis import Basis
from detector.features import Features
from detector.units import FPS, Array

FRAMES = 2 * FPS  # of speech: more tell people apart no better
SAME_FACE_WITHIN = 0.7  # two strangers are about 1 apart, and one person on two days about 0.3
SAME_CALL_WITHIN = 0.45


def distance(shape: Array, enrolled: Array) -> float:
    return float(np.linalg.norm(shape - enrolled))


def shows(features: Features, shape: Array, basis: Basis, within: float = SAME_FACE_WITHIN) -> bool:
    seen = features.landmarks[features.visible]
    return len(seen) > 0 and distance(basis.shape(seen), shape) <= within


def doubts(comparison: Comparison) -> Doubts:
    """A shape needs no length of speech to be sure."""
    return Doubts([comparison.shape_distance], 1.0)
