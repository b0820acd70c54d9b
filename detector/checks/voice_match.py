"""Is this the voice of the enrolment? Most live face swaps come with the forger's own."""

from collections.abc import Iterator

import numpy as np

from detector.features import Extractor, RawSecond
from detector.runtime import Runner
from detector.units import FPS, VOICE_SAMPLES, VOICE_VALUES, Array

MIN_VOICED_FRAMES = 10  # of a second: fewer are one syllable


class Voices(Extractor):
    """The voice encoder's output for the voiced part of each second."""

    name = "voices"
    shape = (VOICE_VALUES,)
    reads_sound = True

    def extract(self, second: RawSecond) -> Iterator[Array]:
        for _ in second.stills:
            yield encode_voice(self._runner, second.samples, second.voice)


def encode_voice(runner: Runner, second: Array, voice: Array) -> Array:
    """Zeros if `voice` marks too few of the second's frames."""
    if voice.sum() < MIN_VOICED_FRAMES:
        return np.zeros(VOICE_VALUES, np.float32)
    # Repeated to the length that the encoder learned on, as the second before may be the agent's.
    samples = np.resize(second.reshape(FPS, -1)[voice], (1, VOICE_SAMPLES))
    encoded: Array = runner.run("voice_encoder", samples=samples)[0][0]
    return encoded
