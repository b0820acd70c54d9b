"""Does this face move as the person's does?

Their adapter helps to denoise only expressions whose parts move together in their way. How far
each part moves is compared directly, as a forgery may be too still or too lively.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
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
from detector.measures.speech import spoken_stretches
from detector.measures.traits import UNIT_SECONDS, Talk, Traits, batch, describe
from detector.reference import Enrolled
from detector.runtime import Runner
from detector.units import FPS, WINDOW_FRAMES, Array

# A short enrolment measures its own lead over strangers badly, so it leans on the usual one.
USUAL_LEAD = 4.0
USUAL_LEAD_SEGMENTS = 8
STEADY_MOTION = 0.37  # the spread that nearly all enrolments from a good camera stay under
SEGMENT_FRAMES = 3 * FPS
HELD_OUT_SEGMENTS = 8  # of each half
STRANGERS = 12


class Talking(NamedTuple):
    position: float  # of the adapter's gain, on a scale from strangers (0) to the enrolment (1)
    deviations: float  # by which it falls short of the enrolment's: the paper's k
    frame_gains: Array  # [T], NaN where nobody speaks
    odd_motion: float  # a log of the distance from the enrolment's motion


class TalkingIdentity(WeighedCheck[Talking]):
    name = "talking_identity"
    threats = ("impostor", "animated_photo", "driven_face")  # a new mouth moves with a real head
    opponents = ("impostor", "fake")
    wording = Wording(
        title="Way of talking",
        passed="The face moved in speech as the enrolled person's does.",
        failed="The face did not move in speech as the enrolled person's does.",
        not_run=NEEDS_ENROLMENT,
    )

    def enrol(self, footage: Footage) -> Enrolled:
        runner = footage.whole[0].runner
        talks = [clip.traits.talk for clip in footage.whole]
        halves = () if footage.is_quick else _halves(talks)
        adapters = footage.fit_adapters([talks, *halves])
        stranger_gain = _stranger_gain(runner, talks, adapters[0])
        if halves:
            held_out_gains = _held_out_gains(runner, halves, adapters[1:])
        else:
            held_out_gains = np.full(USUAL_LEAD_SEGMENTS, stranger_gain + USUAL_LEAD)
        return {
            "adapter": adapters[0],
            "held_out_gains": held_out_gains,
            "stranger_gain": stranger_gain,
            "motion": np.average([x.traits.motion for x in footage.windows], 0, footage.weights),
            "motion_spread": _motion_spread(footage.whole),
        }

    def read(self, window: Window, enrolled: Enrolled | None) -> Talking | None:
        if enrolled is None:
            return None
        traits = window.traits
        errors = frame_errors(window.runner, traits.talk, enrolled["adapter"])
        with_adapter, without = np.where(traits.talk.speech, errors, np.nan)
        own = enrolled["held_out_gains"]
        strangers = enrolled["stranger_gain"]
        lead = np.mean([*(own - strangers), *[USUAL_LEAD] * USUAL_LEAD_SEGMENTS])
        apart = _motion_distance(traits, enrolled["motion"], window.front_end.whiten_motion)
        allowance = max(1.0, enrolled["motion_spread"] / STEADY_MOTION)
        return Talking(
            # A narrow scale would turn noise into verdicts.
            position=(gain(errors) - strangers) / max(float(lead), USUAL_LEAD / 2),
            deviations=float((own.mean() - gain(errors)) / max(own.std(ddof=1), 1e-6)),
            frame_gains=100 * np.log(without / with_adapter),
            odd_motion=math.log((apart + 0.005) / allowance),
        )

    def doubts(self, reading: Talking, readings: Readings, probes: Probes) -> Doubts:
        return Doubts([max(1 - reading.position, 0.0), reading.odd_motion], readings.reliability)


def frame_errors(runner: Runner, talk: Talk, adapter: Array) -> Array:
    """[2,T]: with the adapter and without it. Frames without speech are zero."""
    errors: Array = runner.run("scorer", **batch([talk]), adapter=adapter[None])[0][0]
    return errors[:, : len(talk)]


def gain(errors: Array) -> float:
    """About the percentage by which the adapter lowers the error: 100 × the log of the ratio."""
    with_adapter, without = errors.sum(1)
    return float(100 * np.log(without / with_adapter))


def _halves(talks: Sequence[Talk]) -> tuple[list[Talk], list[Talk]]:
    """Alternate segments, the fullest first, so that both halves sample every clip."""
    segments = sorted(_segments(talks, SEGMENT_FRAMES), key=lambda part: -part.speech.sum())
    return segments[::2], segments[1::2]


def _stranger_gain(runner: Runner, talks: Sequence[Talk], adapter: Array) -> float:
    """The adapter's gain on made-up strangers, so that no other person's data is needed.

    Flipping the signs of random expression values keeps the rhythm of the speech and breaks the
    way in which the values move together. Real strangers score about the same.
    """
    random = np.random.default_rng(0)
    windows = _segments(talks, WINDOW_FRAMES)
    gains = []
    for number in np.linspace(0, len(windows) - 1, STRANGERS).round().astype(int):
        talk = windows[number]
        signs = random.choice(np.array([-1, 1], np.float32), talk.expression.shape[1])
        stranger = replace(talk, expression=talk.expression * signs)
        gains.append(gain(frame_errors(runner, stranger, adapter)))
    return float(np.mean(gains))


def _held_out_gains(runner: Runner, halves: Sequence[Sequence[Talk]], adapters: Array) -> Array:
    """What an adapter gains on the owner's segments that it never saw: those of the other half."""
    return np.array(
        [
            gain(frame_errors(runner, segment, adapter))
            for half, adapter in zip(halves, adapters[::-1], strict=True)
            for segment in half[:: -(-len(half) // HELD_OUT_SEGMENTS)]
        ]
    )


def _segments(talks: Sequence[Talk], frames: int) -> list[Talk]:
    """Consecutive stretches, less those with under half the speech of the fullest."""
    parts = [talk[at : at + frames] for talk in talks for at in range(0, len(talk), frames)]
    fullest = max(part.speech.sum() for part in parts)
    return [part for part in parts if part.speech.sum() >= fullest / 2]


def _motion_spread(clips: Sequence[Window]) -> float:
    """The mean distance of the enrolment's own stretches from their mean motion."""
    front_end = clips[0].front_end
    parts = (x for clip in clips for x in spoken_stretches(clip.features, UNIT_SECONDS * FPS))
    stretches = [describe(*part, front_end) for part in parts]
    mean = np.average([x.motion for x in stretches], 0, [x.speech_seconds for x in stretches])
    total = sum(_motion_distance(x, mean, front_end.whiten_motion) for x in stretches)
    return total / max(1, len(stretches) - 1)


def _motion_distance(traits: Traits, enrolled: Array, whitening: Array) -> float:
    """Squared, and divided by what so little speech explains."""
    distance = float(np.square((traits.motion - enrolled) @ whitening).mean())
    return distance / (1 + UNIT_SECONDS / traits.speech_seconds)
