"""Does this face move as the person's does?

Their adapter helps to denoise only expressions whose parts move together in their way. How far
each part moves is compared directly, as a forgery may be too still or too lively.
"""

import math

import numpy as np

from detector.checks.readings import Comparison, Denoising, Doubts, Readings
from detector.measures.motion import UNIT_SECONDS
from detector.measures.talk import Talk, batch
from detector.measures.traits import Traits
from detector.reference import Reference
from detector.runtime import Runner
from detector.units import Array

# A short enrolment measures its own lead over strangers badly, so it leans on the usual one.
USUAL_LEAD = 4.0
USUAL_LEAD_SEGMENTS = 8
STEADY_MOTION = 0.37  # the spread that nearly all enrolments from a good camera stay under


def frame_errors(runner: Runner, talk: Talk, adapter: Array) -> Array:
    """[2,T]: with the adapter and without it. Frames without speech are zero."""
    errors: Array = runner.run("scorer", **batch([talk]), adapter=adapter[None])[0][0]
    return errors[:, : len(talk)]


def gain(errors: Array) -> float:
    """About the percentage by which the adapter lowers the error: 100 × the log of the ratio."""
    with_adapter, without = errors.sum(1)
    return float(100 * np.log(without / with_adapter))


def denoise(runner: Runner, talk: Talk, reference: Reference) -> Denoising:
    errors = frame_errors(runner, talk, reference.adapter)
    with_adapter, without = np.where(talk.speech, errors, np.nan)
    own, strangers = reference.held_out_gains, reference.stranger_gain
    lead = np.mean([*(own - strangers), *[USUAL_LEAD] * USUAL_LEAD_SEGMENTS])
    return Denoising(
        # A narrow scale would turn noise into verdicts.
        position=(gain(errors) - strangers) / max(float(lead), USUAL_LEAD / 2),
        deviations=float((own.mean() - gain(errors)) / max(own.std(ddof=1), 1e-6)),
        frame_gains=100 * np.log(without / with_adapter),
    )


def odd_motion(traits: Traits, reference: Reference, whitening: Array) -> float:
    """A log of the distance from the enrolment. One that was itself unsteady is allowed more."""
    found = motion_distance(traits, reference.motion, whitening)
    return math.log((found + 0.005) / max(1.0, reference.motion_spread / STEADY_MOTION))


def motion_distance(traits: Traits, enrolled: Array, whitening: Array) -> float:
    """Squared, and over what so little speech explains."""
    distance = float(np.square((traits.motion - enrolled) @ whitening).mean())
    return distance / (1 + UNIT_SECONDS / traits.speech_seconds)


def doubts(readings: Readings, comparison: Comparison) -> Doubts | None:
    if comparison.denoising is None:
        return None
    shortfall = max(0.0, 1 - comparison.denoising.position)
    return Doubts([shortfall, comparison.odd_motion], readings.reliability)
