"""The sound half of the features: where there is a voice, and the audio encoder's output."""

import numpy as np
import webrtcvad

from detector.runtime import Runner
from detector.units import FPS, SAMPLE_RATE, WHISPER_WIDTH, Array

AGGRESSIVENESS = 2  # of the voice detector
OPEN_AFTER_SECONDS = 0.08  # a click is shorter
CLOSE_AFTER_SECONDS = 0.32  # a gap between words is shorter
# Speech rises and falls. A chord or a fan, which webrtcvad takes for speech, stays at one level.
MIN_POWER_OVER_FLOOR = 4.0
# webrtcvad misses a faint voice, so it is raised until its loudest second is at this level.
MIN_LEVEL = 0.01  # root mean square: 40 dB under full scale, and under any ordinary recording
MAX_GAIN = 100.0
LOUD_QUANTILE = 0.8  # of a second's frames: a knock on the microphone is shorter than the rest


class SoundEncoder:
    """Encodes each second of a call once, with the one before it as context."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._last_samples = np.zeros(SAMPLE_RATE, np.float32)

    def encode(self, samples: Array, heard: Array) -> Array:
        chunk = np.concatenate([self._last_samples, samples])
        self._last_samples = samples
        if not heard.any():
            return np.zeros((FPS, WHISPER_WIDTH), np.float16)
        encoded: Array = self._runner.run("audio_encoder", samples=chunk[None])[0][0]
        return encoded.astype(np.float16)


class VoiceGate:
    """Voice activity, with hysteresis."""

    def __init__(self) -> None:
        self._detector = webrtcvad.Vad(AGGRESSIVENESS)
        self._is_open = False
        self._previous_floor = np.inf
        self._contrary_frames = 0
        self._level = MIN_LEVEL / MAX_GAIN

    def mark(self, second: Array) -> Array:
        """For each frame of the next second of samples, whether someone is speaking."""
        power = second.reshape(FPS, -1).var(1)
        self._level = max(self._level, float(np.quantile(power, LOUD_QUANTILE)) ** 0.5)
        raised = (second * max(1.0, MIN_LEVEL / self._level)).clip(-1, 1)
        # webrtcvad takes 20 ms at a time: two pieces a frame.
        pieces = (raised * 32767).astype(np.int16).reshape(2 * FPS, -1)
        voiced = [self._detector.is_speech(piece.tobytes(), SAMPLE_RATE) for piece in pieces]

        floor = min(power.min(), self._previous_floor)
        self._previous_floor = power.min()
        spoken = np.reshape(voiced, (FPS, 2)).any(1) & (power > MIN_POWER_OVER_FLOOR * floor)
        return np.array([self._step(frame) for frame in spoken])

    def _step(self, voiced: bool) -> bool:
        self._contrary_frames = self._contrary_frames + 1 if voiced != self._is_open else 0
        patience = CLOSE_AFTER_SECONDS if self._is_open else OPEN_AFTER_SECONDS
        if self._contrary_frames >= round(patience * FPS):
            self._is_open = not self._is_open
            self._contrary_frames = 0
        return self._is_open
