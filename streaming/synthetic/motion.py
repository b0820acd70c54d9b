"""How a persona's habits turn babble into a pose for each frame."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from streaming.synthetic.babble import Track, babble
from streaming.synthetic.persona import Persona

BLINK_SECONDS = 0.22


@dataclass(frozen=True)
class Pose:
    opening: float  # This and the next two run from 0 to 1.
    stress: float
    blink: float
    x: float
    y: float
    roll_degrees: float


def poses(persona: Persona, times: Track, seed: int, *, speaking: bool) -> Iterator[Pose]:
    said = babble(persona, times, seed)
    rng = np.random.default_rng([seed, 1])
    # Two unrelated slow waves an axis, so that the sway does not visibly repeat.
    rates = rng.uniform(0.5, 1.7, (3, 2))
    phases = rng.uniform(0, 2 * np.pi, (3, 2))
    blink_gap = 1 / persona.blinks_per_second
    blink_at = rng.uniform(0.3, 1) * blink_gap
    for time, opening, stress in zip(times, said.opening, said.stress, strict=True):
        if time > blink_at + BLINK_SECONDS / 2:
            blink_at += rng.uniform(0.7, 1.3) * blink_gap
        blink = max(0.0, 1 - (2 * (time - blink_at) / BLINK_SECONDS) ** 2)
        x, y, roll = np.sin(rates * time + phases).sum(axis=1) * (4, 2, 1.3)
        yield Pose(opening * speaking, stress * speaking, blink, x, y, roll)
