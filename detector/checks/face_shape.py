"""Has this face the enrolled one's proportions? A forgery's has too."""

from typing import NamedTuple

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
from detector.checks.face_match import FaceMatch
from detector.measures.shape_metric import ShapeMetric
from detector.reference import Enrolled
from detector.units import FPS, Array

FRAMES = 2 * FPS  # of speech: more tell people apart no better
SAME_FACE_WITHIN = 0.7  # two strangers are about 1 apart, and one person on two days about 0.3
SAME_CALL_WITHIN = 0.45
# The recogniser knows a face across years better. Each step by which it finds the face nearer than
# this excuses so many steps of an odd shape.
RECOGNISED_WITHIN = 0.47
EXCUSED_BY_A_STEP = 1.5


class Shapes(NamedTuple):
    seen: Array
    enrolled: Array | None


class FaceShape(WeighedCheck[Shapes]):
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

    def read(self, window: Window, enrolled: Enrolled | None) -> Shapes:
        # Only the newest speech, so that a change of person shows at once.
        newest = window.features.landmarks[np.flatnonzero(window.speech)[-FRAMES:]]
        return Shapes(window.front_end.basis.shape(newest), enrolled["shape"] if enrolled else None)

    def doubts(self, reading: Shapes, readings: Readings, probes: Probes) -> Doubts | None:
        if reading.enrolled is None:
            return None
        apart = distance(reading.seen, reading.enrolled, probes.shape_metric)
        if faces := FaceMatch().reading(readings):
            apart -= EXCUSED_BY_A_STEP * max(0.0, RECOGNISED_WITHIN - faces.newest)
        return Doubts([apart], reliability=1.0)  # a shape needs no length of speech to be sure


def distance(first: Array, second: Array, metric: ShapeMetric | None = None) -> float:
    return metric.distance(first, second) if metric else float(np.linalg.norm(first - second))
