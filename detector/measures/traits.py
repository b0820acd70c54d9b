"""The expressions, motion and lip sync of a stretch of speech, whoever is speaking.

A talk is the diffusion model's input. Motion, or how much each part moves, is what that leaves out.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from detector.face.basis import Fit
from detector.features import Features, Sight
from detector.measures.filters import (
    JITTER_WIDTH,
    SYLLABLE_WIDTH,
    band,
    delay,
    smooth,
    unit_columns,
)
from detector.units import FPS, WINDOW_FRAMES, Array
from detector.weights.checkpoint import FrontEnd

USUAL_OFFSET_FRAMES = 7  # 200 ms on the way, on top of the 80 ms by which cameras differ
MAX_OFFSET_FRAMES = 12  # with a wireless headset too
LIP_COLUMNS = 10
UNUSUAL_LEAD = 0.15  # by which such an offset must agree better: chance hardly ever gives that

BANDS = ((JITTER_WIDTH, 1.5), (1.5, SYLLABLE_WIDTH))
EXPRESSION_GROUPS = (2, 5, 10, 18, 30)  # where the values are cut; one alone would be noisy
# A slow camera misses motion. This is what each band loses, as a log, at and under the first rate.
SLOW_TO_FULL_RATE = (11, 20)
LOST_WHEN_SLOW = np.array([0.48, 0.12])
UNIT_SECONDS = 4  # the stretch of speech whose variation the front end learns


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


@dataclass(frozen=True)
class Sync:
    agreement: float  # a correlation: about 0.45 in a studio, and 0.1 for another recording's sound
    offset: int  # the frames by which the sound is best delayed


def synchronise(sound: Array, expression: Array, speech: Array, to_lips: Array) -> Sync:
    """Column by column, `sound` is learned to follow `expression @ to_lips`.

    The columns come in falling order of how well they do, and early ones count for more.
    """
    columns = to_lips.shape[1]
    heard, seen = (
        unit_columns(band(x, speech)) for x in (sound[:, :columns], expression @ to_lips)
    )
    weights = 1 / np.arange(3, 3 + columns)
    offsets = range(-MAX_OFFSET_FRAMES, MAX_OFFSET_FRAMES + 1)
    agreements = np.array([(delay(heard, x) * seen).sum(0) @ weights for x in offsets])
    agreements /= weights.sum()
    best = int(np.argmax(agreements - UNUSUAL_LEAD * (np.abs(offsets) > USUAL_OFFSET_FRAMES)))
    return Sync(float(agreements[best]), offsets[best])


def motion_of(fit: Fit, speech: Array) -> Array:
    """The log of the energy of each gesture and group of expression values, in each band."""

    def energies(values: Array) -> Array:
        powers = [np.square(band(values, speech, *widths)[speech]).mean(0) for widths in BANDS]
        logs: Array = np.log(np.array(powers) + 1e-10)
        return logs

    groups = [group.mean(1) for group in np.split(energies(fit.expression), EXPRESSION_GROUPS, 1)]
    return np.column_stack([energies(fit.gestures), *groups]).ravel()


@dataclass(frozen=True)
class Traits:
    talk: Talk  # with the sound moved into step with the lips
    fit: Fit
    motion: Array
    sync: float
    frame_rate: float

    @property
    def speech_seconds(self) -> float:
        return float(self.talk.speech.sum() / FPS)


def describe(features: Features, speech: Array, front_end: FrontEnd) -> Traits:
    fit = front_end.basis.fit(features.landmarks, speech)
    sound = features.audio.astype(np.float32) @ front_end.to_sound
    sync = synchronise(sound, fit.expression, speech, front_end.to_lips)
    talk = Talk(smooth(fit.expression, speech, JITTER_WIDTH), delay(sound, sync.offset), speech)
    frame_rate = FPS * (features.sight[speech] == Sight.TRACKED).mean()
    lost = LOST_WHEN_SLOW * np.interp(frame_rate, SLOW_TO_FULL_RATE, (1, 0))
    motion = motion_of(fit, speech).reshape(len(BANDS), -1) + lost[:, None]
    return Traits(talk, fit, motion.ravel(), sync.agreement, float(frame_rate))
