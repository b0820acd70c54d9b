"""Does the mouth look generated, next to the person's own in the enrolment?"""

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
from detector.face.closeups import crop_mouth
from detector.features import Extractor, RawSecond
from detector.reference import Enrolled
from detector.units import FPS, MOUTH_SHAPE, Array


class Mouths(Extractor):
    """The mouth encoder's output."""

    name = "mouths"
    shape = MOUTH_SHAPE

    def extract(self, second: RawSecond) -> list[Array]:
        crops = (crop_mouth(*still) for still in second.stills)
        return [self._runner.run("mouth_encoder", crop=crop[None])[0][0] for crop in crops]


class MouthTexture(WeighedCheck[Array]):
    """Its reading is the change of the mean mouth since the enrolment."""

    name = "mouth_texture"
    extractors = (Mouths,)
    threats = ("new_mouth", "animated_photo")
    opponents = ("fake",)
    min_evidence = -2.5  # another camera does the same, so it can stop a call but hardly accuse it
    wording = Wording(
        title="Mouth texture",
        passed="The mouth looked as real as in the enrolment.",
        failed="The mouth's texture differed from the enrolment's in the way that generated "
        "mouths do.",
        not_run=NEEDS_ENROLMENT,
    )

    def enrol(self, footage: Footage) -> Enrolled | None:
        mouths = np.concatenate([spoken_mouths(clip) for clip in footage.whole])
        return {"mouth": mouths.mean(0)} if len(mouths) else None

    def read(self, window: Window, enrolled: Enrolled | None) -> Array | None:
        mouths = spoken_mouths(window)
        return mouths.mean(0) - enrolled["mouth"] if enrolled and len(mouths) else None

    def doubts(self, reading: Array, readings: Readings, probes: Probes) -> Doubts:
        # Nothing is more real than the enrolment, so a sharper picture earns no credit.
        forged = float((reading * probes.mouth_probe).sum())
        return Doubts([max(forged, 0.0)], readings.reliability * readings.detail)


def spoken_mouths(window: Window) -> Array:
    """[N,3,384]: those that were seen within half a second of speech."""
    mouths = Mouths.rows(window.features)
    is_spoken = [
        window.speech[max(0, at - FPS // 2) : at + FPS // 2].any()
        for at in np.flatnonzero(window.features.has_mouth)
    ]
    spoken: Array = mouths[np.array(is_spoken, bool) & mouths.any((1, 2))].astype(np.float32)
    return spoken
