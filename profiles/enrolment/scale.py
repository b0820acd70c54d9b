"""Finds a person's scales: how their own footage scores, and how strangers' would."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from detector.checks.talking_identity import frame_errors, gain, motion_distance
from detector.features import Features
from detector.measures.motion import UNIT_SECONDS
from detector.measures.talk import Talk
from detector.measures.traits import describe
from detector.runtime import Runner
from detector.units import FPS, WINDOW_FRAMES, Array
from detector.weights.checkpoint import FrontEnd
from streaming.gates.obstacles import spoken_stretches

SEGMENT_FRAMES = 3 * FPS
HELD_OUT_SEGMENTS = 8  # of each half
STRANGERS = 12


def split_in_halves(talks: Sequence[Talk]) -> tuple[list[Talk], list[Talk]]:
    """Alternate segments, the fullest first, so that both halves sample every clip."""
    segments = sorted(_windows(talks, SEGMENT_FRAMES), key=lambda part: -part.speech.sum())
    return segments[::2], segments[1::2]


def stranger_gain(runner: Runner, talks: Sequence[Talk], adapter: Array) -> float:
    """Measured on made-up strangers, so that no other person's data is needed.

    Flipping the signs of random expression values keeps the rhythm of the speech and breaks the
    way in which the values move together. Real strangers score about the same.
    """
    random = np.random.default_rng(0)
    windows = _windows(talks, WINDOW_FRAMES)
    gains = []
    for number in np.linspace(0, len(windows) - 1, STRANGERS).round().astype(int):
        talk = windows[number]
        signs = random.choice(np.array([-1, 1], np.float32), talk.expression.shape[1])
        stranger = replace(talk, expression=talk.expression * signs)
        gains.append(gain(frame_errors(runner, stranger, adapter)))
    return float(np.mean(gains))


def held_out_gains(runner: Runner, halves: Sequence[Sequence[Talk]], adapters: Array) -> Array:
    """Cross-fitted: each half is scored by the adapter of the other."""
    return np.array(
        [
            gain(frame_errors(runner, segment, adapter))
            for half, adapter in zip(halves, adapters[::-1], strict=True)
            for segment in half[:: -(-len(half) // HELD_OUT_SEGMENTS)]
        ]
    )


def motion_spread(clips: Sequence[Features], front_end: FrontEnd) -> float:
    parts = (part for clip in clips for part in spoken_stretches(clip, UNIT_SECONDS * FPS))
    stretches = [describe(*part, front_end) for part in parts]
    mean = np.average([x.motion for x in stretches], 0, [x.speech_seconds for x in stretches])
    total = sum(motion_distance(x, mean, front_end.whiten_motion) for x in stretches)
    return total / max(1, len(stretches) - 1)


def _windows(talks: Sequence[Talk], frames: int) -> list[Talk]:
    """Consecutive stretches, less those with under half the speech of the fullest."""
    parts = [talk[at : at + frames] for talk in talks for at in range(0, len(talk), frames)]
    fullest = max(part.speech.sum() for part in parts)
    return [part for part in parts if part.speech.sum() >= fullest / 2]
