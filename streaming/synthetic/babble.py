"""What is "said": one timeline of syllables that drives both the voice and the face."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from streaming.synthetic.persona import Persona

Track = NDArray[np.float64]

# Mouth opening, then the first two formants in hertz, of a, e, i, o and u.
VOWELS = ((1.0, 750, 1250), (0.8, 520, 1850), (0.6, 320, 2250), (0.85, 500, 900), (0.6, 340, 820))


@dataclass(frozen=True)
class Babble:
    """Each track has a value per instant asked for; all but the formants run from 0 to 1."""

    opening: Track
    voicing: Track
    hiss: Track
    stress: Track
    first_formant_hz: Track
    second_formant_hz: Track


def babble(persona: Persona, times: Track, seed: int) -> Babble:
    """Sample the timeline that `seed` picks at `times`, in seconds."""
    rng = np.random.default_rng(seed)
    keys: list[tuple[float, ...]] = []  # A time, then the fields of Babble.
    start = 0.0
    end = times.max(initial=0.0)
    while start <= end:
        for _ in range(rng.integers(6, 12)):
            length = rng.uniform(0.8, 1.2) / persona.syllables_per_second
            opening, *formants = VOWELS[rng.integers(len(VOWELS))]
            hiss = float(rng.random() < 0.4)
            stress = float(rng.random() < 0.35)
            keys += [
                (start, 0, 0.25 * (1 - hiss), hiss, 0, 280, 1400),
                (start + 0.35 * length, opening, 1, 0, stress, *formants),
                (start + 0.6 * length, 0.9 * opening, 0.9, 0, stress, *formants),
            ]
            start += length
        breath = rng.uniform(0.12, 0.2)
        keys += [(start + offset, 0, 0, 0, 0, 280, 1400) for offset in (0, breath - 0.03)]
        start += breath
    key_times, *tracks = np.array(keys).T
    return Babble(*(np.interp(times, key_times, track) for track in tracks))
