"""A stretch of speech, and how it becomes the diffusion model's input."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from detector.checkpoint import FrontEnd
from detector.features import Features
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


def describe(features: Features, speech: Array, front_end: FrontEnd) -> tuple[Talk, Array]:
    """How the person talks in the frames marked as speech, and the shape of their face there."""
    fit = front_end.basis.fit(features.landmarks[speech])
    expression = np.zeros((len(speech), fit.expression.shape[1]), np.float32)
    expression[speech] = fit.expression
    sound = features.audio.astype(np.float32) @ front_end.to_sound
    return Talk(_smooth(expression, speech), sound, speech), fit.shape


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


def _smooth(values: Array, valid: Array) -> Array:
    """Damps the top of the spectrum, which holds the camera's noise and the frame rate's judder."""
    weighted = np.pad(np.column_stack([values, valid]), ((1, 1), (0, 0)))
    summed = weighted[:-2] + 2 * weighted[1:-1] + weighted[2:]
    smooth: Array = summed[:, :-1] / summed[:, -1:].clip(1)
    return smooth


def _standardise(values: Array) -> Array:
    """How far each value moves varies with camera and mood; how they move together, less so."""
    standard: Array = (values - values.mean(0)) / (values.std(0) + 1e-3)
    return standard
