"""Do the lips follow the voice as well as they did in the enrolment?"""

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
from detector.reference import Enrolled

MIN_SCALE = 0.3  # an enrolment that was itself poorly in step says little
USUAL_SYNC = 0.35  # stands in for an enrolment's. It is low, as the camera is unknown


class LipSync(WeighedCheck[float]):
    """Its reading is the share of the agreement that was lost."""

    name = "lip_sync"
    threats = ("new_mouth",)
    opponents = ("dubbed",)
    min_evidence = -2.5  # a slow headset does the same, so it can stop a call but hardly accuse it
    wording = Wording(
        title="Lip sync",
        passed="The lips followed the voice.",
        failed="The lips did not follow the voice. A slow headset can cause that too.",
        not_run=NEEDS_SPEECH,
    )

    def enrol(self, footage: Footage) -> Enrolled:
        agreements = [window.traits.sync for window in footage.windows]
        return {"sync": float(np.average(agreements, 0, footage.weights))}

    def read(self, window: Window, enrolled: Enrolled | None) -> float:
        expected: float = enrolled["sync"] if enrolled else USUAL_SYNC
        return (expected - window.traits.sync) / max(expected, MIN_SCALE)

    def doubts(self, reading: float, readings: Readings, probes: Probes) -> Doubts:
        # Some generators are better in step than any person, which earns no credit.
        return Doubts([max(reading, 0.0)], readings.reliability)
