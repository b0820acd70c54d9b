"""Does this picture of a talking face look generated? It needs no enrolment.

Its evidence is zero at the point past which few real callers come, and it fails below that.
"""

from typing import NamedTuple

import numpy as np

from detector.checks.base import (
    NEEDS_SPEECH,
    Doubts,
    Footage,
    Probes,
    Readings,
    WeighedCheck,
    Window,
    Wording,
)
from detector.checks.mouth_texture import Mouths, spoken_mouths
from detector.face.flow import FlowMeter
from detector.features import Extractor, RawSecond
from detector.measures.cues import GROUPS, cues_of, mean_cues
from detector.reference import Enrolled
from detector.runtime import Runner
from detector.units import FLOW_SHAPE, Array

# Some faces and cameras always read a little generated. Callers change cameras, so an enrolment
# excuses only this share of its own reading.
ENROLMENT_SHARE = 0.5


class Flow(Extractor):
    """Optical flow within the face."""

    name = "flow"
    shape = FLOW_SHAPE
    is_by_frame = True

    def __init__(self, runner: Runner) -> None:
        self._meter = FlowMeter()

    def extract(self, second: RawSecond) -> list[Array]:
        # Only speech is judged, so the frames of a silence are not worth their cost.
        frames = zip(second.crops, second.landmarks, second.voice, strict=True)
        return [
            self._meter.measure(crop if voice else None, marks) for crop, marks, voice in frames
        ]


class Cues(NamedTuple):
    seen: Array
    enrolled: Array | None


class GeneratedFace(WeighedCheck[Cues]):
    name = "generated_face"
    extractors = (Flow, Mouths)
    threats = ("new_mouth", "animated_photo", "driven_face")
    opponents = ("fake",)
    can_be_outweighed = False
    wording = Wording(
        title="Generated face",
        passed="The picture of the face changed as real video does. Many forgeries pass this "
        "check too.",
        failed="The picture of the face changed in the way that generated video does. A few real "
        "callers fail this check too.",
        not_run=NEEDS_SPEECH,
    )

    def enrol(self, footage: Footage) -> Enrolled:
        cues = np.array([_cues(window) for window in footage.windows])
        return {"cues": mean_cues(cues, np.array(footage.weights))}

    def read(self, window: Window, enrolled: Enrolled | None) -> Cues:
        return Cues(_cues(window), enrolled["cues"] if enrolled else None)

    def doubts(self, reading: Cues, readings: Readings, probes: Probes) -> Doubts | None:
        if np.isnan(reading.seen[GROUPS["flow"]]).any():
            return None
        generated = probes.face_probe.read(reading.seen)
        if reading.enrolled is not None:
            generated -= ENROLMENT_SHARE * probes.face_probe.read(reading.enrolled)
        return Doubts([generated], readings.reliability * readings.detail)


def _cues(window: Window) -> Array:
    flow = Flow.rows(window.features)
    return cues_of(window.features, window.traits, window.front_end, flow, spoken_mouths(window))
