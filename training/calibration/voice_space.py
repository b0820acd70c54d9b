"""Fits the space in which `voice_match` compares voices, by linear discriminant analysis.

Most people have one microphone in the footage, so each is played through many made-up ones.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

import numpy as np

from common.errors import MienError
from detector.checks.voice_match import encode_voices
from detector.runtime import Runner
from detector.units import SAMPLE_RATE, Array, Progress
from detector.weights.voice_space import VoiceSpace
from streaming.features.sound import VoiceGate
from streaming.media.file_source import MediaFile
from training.footage.conversation import samples_of
from training.footage.degradation import room_response, telephone_response
from training.footage.tracking import find_videos
from training.pretraining.face_basis import whitening

COPIES = 10  # of each person
COPY_SECONDS = 10
MIN_SECONDS = 2  # of speech in a copy
AXES = 48
SHRINKAGE = 0.5  # towards an even spread, as real microphones differ in more ways than ours
TONE_DB = 4.0  # the standard deviation of a microphone's gain in each band, and of its tilt
TONE_BANDS = np.geomspace(80, SAMPLE_RATE / 2, 8)
TONE_TAPS = 512


def fit_to_footage(footage: Path, runner: Runner, progress: Progress) -> VoiceSpace:
    """`footage` is laid out as `<person>/<video>`."""
    videos = find_videos(footage, ["*"])
    people = [[*own] for _, own in groupby(videos, lambda x: x.relative_to(footage).parts[0])]
    voices = []
    for number, own in enumerate(people):
        sound = np.concatenate([samples_of(MediaFile(video)) for video in own])
        voices.append([*_copies(sound, runner, np.random.default_rng(number))])
        progress((number + 1) / len(people))
    return fit_space([np.array(own) for own in voices if len(own) > 1])


def fit_space(people: Sequence[Array]) -> VoiceSpace:
    """Each person is [copies,256]."""
    if len(people) <= AXES:
        message = f"Found the speech of {len(people)} people, and need over {AXES}. Add videos."
        raise MienError("no_footage", message)
    means = np.array([own.mean(0) for own in people])
    within = np.cov(np.concatenate([own - own.mean(0) for own in people]).T)
    whiten = whitening(within, SHRINKAGE)
    centre = means.mean(0)
    between = np.linalg.svd((means - centre) @ whiten, full_matrices=False)[2]
    return VoiceSpace(centre, whiten @ between[:AXES].T)


def _copies(sound: Array, runner: Runner, random: np.random.Generator) -> Iterator[Array]:
    """The mean voice of random stretches. The first two are as they were recorded."""
    length = min(COPY_SECONDS, len(sound) // SAMPLE_RATE) * SAMPLE_RATE
    for number in range(COPIES if length else 0):
        stretch = sound[random.integers(len(sound) - length + 1) :][:length]
        heard = stretch if number < 2 else _through_any_microphone(stretch, random)
        seconds = heard.astype(np.float32).reshape(-1, SAMPLE_RATE)
        gate = VoiceGate()
        voices = encode_voices(runner, seconds, np.array([gate.mark(x) for x in seconds]))
        if len(voices := voices[voices.any(1)]) >= MIN_SECONDS:
            yield voices.mean(0)


def _through_any_microphone(sound: Array, random: np.random.Generator) -> Array:
    sound = filtered(sound, _any_tone(random))
    if random.random() < 0.4:
        sound = filtered(
            sound, room_response(random.uniform(0.15, 0.9), int(random.integers(10**6)))
        )
    if random.random() < 0.4:
        hiss = random.standard_normal(len(sound))
        noise = filtered(hiss, 0.9 ** np.arange(64)) if random.random() < 0.5 else hiss  # a rumble
        sound = sound + noise * sound.std() / noise.std() * 10 ** (-random.uniform(12, 30) / 20)
    if random.random() < 0.35:
        sound = filtered(sound, telephone_response())
    return sound / max(1.0, float(np.abs(sound).max()))


def _any_tone(random: np.random.Generator) -> Array:
    """The impulse response of a microphone that favours some bands, and may lack the lowest."""
    hertz = np.fft.rfftfreq(TONE_TAPS, 1 / SAMPLE_RATE) + 1
    tilt = random.normal(0, TONE_DB) * np.linspace(-1, 1, len(TONE_BANDS))
    decibels = np.interp(np.log(hertz), np.log(TONE_BANDS), random.normal(tilt, TONE_DB))
    if random.random() < 0.4:
        decibels -= 10 * np.log10(1 + (random.uniform(80, 300) / hertz) ** 4)
    return np.roll(np.fft.irfft(10 ** (decibels / 20)), TONE_TAPS // 2) * np.hanning(TONE_TAPS)


def filtered(sound: Array, response: Array) -> Array:
    """A convolution, cut to the sound's length."""
    size = 1 << (len(sound) + len(response)).bit_length()
    return np.fft.irfft(np.fft.rfft(sound, size) * np.fft.rfft(response, size))[: len(sound)]
