"""Runs the checks: on an enrolment to make a reference, and on a window to judge it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from detector.calibration.fusion import Calibration, Judgement
from detector.checks.base import Footage, Readings, Window
from detector.checks.catalogue import CHECKS
from detector.face.closeups import detail
from detector.features import Features
from detector.measures.clarity import USUAL_SHARPNESS, Sharpness, clarity
from detector.measures.speech import spoken_stretches, without_pauses
from detector.measures.traits import Talk
from detector.reference import Reference
from detector.runtime import Runner
from detector.units import Array
from detector.weights.checkpoint import Checkpoint, FrontEnd

JERKY_UNDER = 11.5  # frames a second


@dataclass(frozen=True)
class Examiner:
    """The checks as they are set up for one caller.

    With no reference it is a first contact, whom the checks can doubt and never vouch for.
    """

    runner: Runner
    checkpoint: Checkpoint
    calibration: Calibration
    reference: Reference | None = None
    checks_off: frozenset[str] = frozenset()
    portrait: Array | None = None  # from `embed_portrait`, for a first contact

    def read(self, features: Features, speech: Array) -> Readings:
        reference = self.reference
        front_end = self.checkpoint.front_end.holding(reference.flame_shape if reference else None)
        window = Window(features, speech, front_end, self.runner, self.portrait)
        found = {
            check.name: check.read(window, check.enrolled(reference))
            for check in CHECKS
            if check.name not in self.checks_off
        }
        seen = detail(features.landmarks[speech], features.placement[speech, 2])
        return Readings(
            by_check={name: reading for name, reading in found.items() if reading is not None},
            speech_seconds=window.traits.speech_seconds,
            detail=seen,
            clarity=clarity(features, reference.sharpness if reference else USUAL_SHARPNESS, seen),
            is_first_contact=reference is None,
            is_jerky=window.traits.frame_rate < JERKY_UNDER,
        )

    def judge(self, readings: Readings) -> Judgement:
        return self.calibration.judge(readings, self.checks_off)


def make_reference(
    clips: Sequence[Features],
    runner: Runner,
    front_end: FrontEnd,
    fit_adapters: Callable[[Sequence[Sequence[Talk]]], Array],
    is_quick: bool = False,
) -> Reference:
    """Has every check enrol the person. A quick reference takes a third of the time."""
    spoken = [(clip, clip.voice) for clip in map(without_pauses, clips) if len(clip)]
    landmarks = np.concatenate([clip.landmarks[speech] for clip, speech in spoken])
    flame_shape = front_end.basis.flame_shape(landmarks)
    front_end = front_end.holding(flame_shape)
    whole = [Window(*part, front_end, runner) for part in spoken]
    windows = [Window(*x, front_end, runner) for clip, _ in spoken for x in spoken_stretches(clip)]
    footage = Footage(clips, whole, windows, fit_adapters, is_quick)
    return Reference(
        by_check={check.key: enrolled for check in CHECKS if (enrolled := check.enrol(footage))},
        sharpness=float(np.concatenate([Sharpness.rows(clip) for clip, _ in spoken]).mean()),
        flame_shape=flame_shape,
    )
