"""Formant synthesis: harmonics of a gliding pitch, shaped by the vowel being said."""

import numpy as np
from numpy.typing import NDArray

from detector.units import SAMPLE_RATE
from streaming.synthetic.babble import Track, babble
from streaming.synthetic.persona import Persona

HIGHEST_HARMONIC_HZ = 3600


def voice_samples(persona: Persona, seconds: float, *, seed: int = 0) -> NDArray[np.float32]:
    """Mono babble at `SAMPLE_RATE`, in step with `video_frames` of the same persona and seed."""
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
