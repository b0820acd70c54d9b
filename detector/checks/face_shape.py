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

# The newest speech is judged alone too, so that a change of person shows at once.
FRAMES = 2 * FPS
NEWEST_WAVERS_BY = 0.1
SAME_FACE_WITHIN = 0.7  # two strangers are about 1 apart, and one person on two days about 0.3
SAME_CALL_WITHIN = 0.45
# The recogniser knows a face across years better. Each step by which it finds the face nearer than
# this excuses so many steps of an odd shape.
RECOGNISED_WITHIN = 0.38
EXCUSED_BY_A_STEP = 1.5


class Shapes(NamedTuple):
    whole: Array  # of the window
    newest: Array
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
        newest = window.features.landmarks[np.flatnonzero(window.speech)[-FRAMES:]]
        known = enrolled["shape"] if enrolled else None
        return Shapes(window.traits.fit.shape, window.front_end.basis.shape(newest), known)

    def doubts(self, reading: Shapes, readings: Readings, probes: Probes) -> Doubts | None:
        if reading.enrolled is None:
            return None
        whole = distance(reading.whole, reading.enrolled, probes.shape_metric)
        newest = distance(reading.newest, reading.enrolled, probes.shape_metric)
        apart = max(whole, newest - NEWEST_WAVERS_BY)
        if faces := FaceMatch().reading(readings):
            apart -= EXCUSED_BY_A_STEP * max(0.0, RECOGNISED_WITHIN - faces.newest)
        return Doubts([apart], reliability=1.0)  # a shape needs no length of speech to be sure


def distance(first: Array, second: Array, metric: ShapeMetric | None = None) -> float:
    return metric.distance(first, second) if metric else float(np.linalg.norm(first - second))
