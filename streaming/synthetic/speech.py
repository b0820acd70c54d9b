"""What is "said": one timeline of syllables, and the voice and the poses that follow from it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from detector.units import SAMPLE_RATE
from streaming.synthetic.persona import Persona

Track = NDArray[np.float64]

# Mouth opening, then the first two formants in hertz, of a, e, i, o and u.
VOWELS = ((1.0, 750, 1250), (0.8, 520, 1850), (0.6, 320, 2250), (0.85, 500, 900), (0.6, 340, 820))

HIGHEST_HARMONIC_HZ = 3600

BLINK_SECONDS = 0.22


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


def voice_samples(persona: Persona, seconds: float, *, seed: int = 0) -> NDArray[np.float32]:
    """Mono babble at `SAMPLE_RATE`, in step with `video_frames` of the same persona and seed.

    It is formant synthesis: harmonics of a gliding pitch, shaped by the vowel being said.
    """
    times = np.arange(round(seconds * SAMPLE_RATE), dtype=np.float64) / SAMPLE_RATE
    said = babble(persona, times, seed)
    pitch = persona.pitch_hz * (1 + 0.14 * said.stress + 0.07 * np.sin(2.3 * times + seed))
    phase = 2 * np.pi * np.cumsum(pitch) / SAMPLE_RATE
    vowels = np.zeros_like(times)
    for harmonic in range(1, int(HIGHEST_HARMONIC_HZ / persona.pitch_hz)):
        hz = harmonic * pitch
        gain = (
            0.3 / harmonic
            + _resonance(hz - said.first_formant_hz, 90)
            + 0.5 * _resonance(hz - said.second_formant_hz, 120)
            + 0.2 * _resonance(hz - 2700, 160)
        )
        vowels += gain * np.sin(harmonic * phase)
    # Differencing tilts white noise upwards, towards an "s".
    noise = np.diff(np.random.default_rng(seed).standard_normal(len(times) + 1))
    samples: Track = np.tanh(0.16 * said.voicing * vowels + 0.025 * said.hiss * noise)
    return samples.astype(np.float32)


def _resonance(offset_hz: Track, half_width_hz: float) -> Track:
    return 1 / (1 + (offset_hz / half_width_hz) ** 2)


@dataclass(frozen=True)
class Pose:
    opening: float  # This and the next two run from 0 to 1.
    stress: float
    blink: float
    x: float
    y: float
    roll_degrees: float


def poses(persona: Persona, times: Track, seed: int, *, speaking: bool) -> Iterator[Pose]:
    """How the persona's habits turn the babble into a pose at each of the `times`."""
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
