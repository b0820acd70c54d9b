"""The expressions, motion and lip sync of a stretch of speech, whoever is speaking."""

from dataclasses import dataclass

import numpy as np

from detector.face.basis import Fit
from detector.features import Features
from detector.measures.filters import JITTER_WIDTH, delay, smooth
from detector.measures.motion import motion_of
from detector.measures.sync import synchronise
from detector.measures.talk import Talk
from detector.units import FPS, Array
from detector.weights.checkpoint import FrontEnd


@dataclass(frozen=True)
class Traits:
    talk: Talk  # with the sound moved into step with the lips
    fit: Fit
    motion: Array
    sync: float

    @property
    def speech_seconds(self) -> float:
        return float(self.talk.speech.sum() / FPS)


def describe(features: Features, speech: Array, front_end: FrontEnd) -> Traits:
    fit = front_end.basis.fit(features.landmarks, speech)
    sound = features.audio.astype(np.float32) @ front_end.to_sound
    sync = synchronise(sound, fit.expression, speech, front_end.to_lips)
    talk = Talk(smooth(fit.expression, speech, JITTER_WIDTH), delay(sound, sync.offset), speech)
    return Traits(talk, fit, motion_of(fit, speech), sync.agreement)
