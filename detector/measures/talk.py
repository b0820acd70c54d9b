"""A stretch of speech, and how it becomes the diffusion model's input."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from detector.units import WINDOW_FRAMES, Array


@dataclass(frozen=True)
class Talk:
    """One row a frame. Rows outside `speech` are never looked at."""

    expression: Array  # [T,53]
    sound: Array  # [T,sizes.audio]
    speech: Array  # bool [T]

    def __len__(self) -> int:
        return len(self.speech)

    def __getitem__(self, frames: slice) -> "Talk":
        return Talk(self.expression[frames], self.sound[frames], self.speech[frames])


def batch(talks: Sequence[Talk], frames: int = WINDOW_FRAMES) -> dict[str, Array]:
    """Standardised and padded to one length, under the names of the network's inputs."""
    expression = np.zeros((len(talks), frames, talks[0].expression.shape[1]), np.float32)
    sound = np.zeros((len(talks), frames, talks[0].sound.shape[1]), np.float32)
    valid = np.zeros((len(talks), frames), np.float32)
    for row, talk in enumerate(talks):
        where = row, np.flatnonzero(talk.speech)
        expression[where] = _standardise(talk.expression[talk.speech])
        sound[where] = _standardise(talk.sound[talk.speech])
        valid[where] = 1
    return {"expression": expression, "sound": sound, "valid": valid}


def _standardise(values: Array) -> Array:
    """How far each value moves varies with camera and mood; how they move together, less so."""
    standard: Array = (values - values.mean(0)) / (values.std(0) + 1e-3)
    return standard
