"""Takes out what only passes for speech. Scored, it would count against an honest caller."""

from dataclasses import replace

import numpy as np

from detector.checks.mouth_texture import Mouths, MouthTexture
from detector.features import Features
from detector.measures.filters import band
from detector.reference import Reference
from detector.units import Array
from detector.weights.checkpoint import FrontEnd

# In the front end's unit, which is a training voice's. Speech is near 0.75, and traffic 0.35.
MIN_ARTICULATION = 0.42
# A cosine. The person's own mouth is near 0.97, a stranger's 0.94 and a hand under 0.6.
MIN_MOUTH_LIKENESS = 0.8


def without_noise(second: Features, front_end: FrontEnd) -> Features:
    """Unmarks a voice that has none of the changes in sound that lips make, such as traffic."""
    if not second.voice.any():
        return second
    sound = second.audio.astype(np.float32) @ front_end.to_sound
    changes = band(sound, np.ones_like(second.voice))[second.voice]
    is_speech = np.sqrt(np.square(changes).mean()) >= MIN_ARTICULATION
    return replace(second, voice=second.voice & is_speech)


def covered_frames(window: Features, reference: Reference | None) -> Array:
    """Marks the frames in which the mouth is unlike the enrolled one, as when a hand covers it.

    The face mesh invents lips on a hand or a cup, so it takes the mouth's texture to tell. That is
    seen once a second. All that is said between the clear views either side is in doubt.
    """
    mouths = Mouths.rows(window)
    if not (enrolled := MouthTexture().enrolled(reference)) or not len(mouths):
        return np.zeros_like(window.voice)
    # The deepest layer knows a mouth best, and minds the light and the skin least.
    seen = mouths[:, -1].astype(np.float32)
    known = enrolled["mouth"][-1]
    likeness = seen @ known / (np.linalg.norm(seen, axis=1) * np.linalg.norm(known))
    views = np.flatnonzero(window.has_mouth)
    doubt = np.interp(np.arange(len(window)), views, likeness < MIN_MOUTH_LIKENESS)
    covered: Array = (doubt > 0) & (window.voice | window.has_mouth)
    return covered
