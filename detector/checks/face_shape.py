"""Has this face the enrolled one's proportions? A forgery's has too."""

import numpy as np

from detector.checks.base import (
    NEEDS_ENROLMENT,
    Doubts,
    Footage,
    Probes,
    Readings,
    WeighedCheck,
    Window,
    Wording,
)
from detector.face.basis import Basis
from detector.features import Features
from detector.reference import Enrolled
from detector.units import FPS, Array

FRAMES = 2 * FPS  # of speech: more tell people apart no better
SAME_FACE_WITHIN = 0.7  # two strangers are about 1 apart, and one person on two days about 0.3
SAME_CALL_WITHIN = 0.45


class FaceShape(WeighedCheck[float]):
    name = "face_shape"
    threats = ("impostor",)
    opponents = ("impostor",)
    can_be_outweighed = False  # a stranger may happen to move like the owner
    reads_whole_window = False
    wording = Wording(
        title="Face shape",
        passed="The face had the enrolled proportions. A forgery can copy those.",
        failed="The face did not have the enrolled proportions.",
        not_run=NEEDS_ENROLMENT,
    )

    def enrol(self, footage: Footage) -> Enrolled:
        shapes = [window.traits.fit.shape for window in footage.windows]
        return {"shape": np.average(shapes, 0, footage.weights)}

    def read(self, window: Window, enrolled: Enrolled | None) -> float | None:
        if enrolled is None:
            return None
        # Only the newest speech, so that a change of person shows at once.
        newest = window.features.landmarks[np.flatnonzero(window.speech)[-FRAMES:]]
        return distance(window.front_end.basis.shape(newest), enrolled["shape"])

    def doubts(self, reading: float, readings: Readings, probes: Probes) -> Doubts:
        return Doubts([reading], reliability=1.0)  # a shape needs no length of speech to be sure


def distance(shape: Array, enrolled: Array) -> float:
    return float(np.linalg.norm(shape - enrolled))


def shows(features: Features, shape: Array, basis: Basis, within: float = SAME_FACE_WITHIN) -> bool:
    seen = features.landmarks[features.visible]
    return len(seen) > 0 and distance(basis.shape(seen), shape) <= within
