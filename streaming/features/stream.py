"""Turns timed media into features, one second at a time."""

from collections.abc import Iterable, Iterator

import av
import numpy as np
import webrtcvad

from detector.checks.catalogue import EXTRACTORS
from detector.features import Features, RawSecond
from detector.runtime import Runner
from detector.units import FPS, SAMPLE_RATE, WHISPER_WIDTH, Array
from streaming.features.video import VideoFeatures
from streaming.media.clock import AudioClock, VideoClock
from streaming.media.frames import Media, PictureConverter

PATIENCE_SECONDS = 1.0  # how long a second waits for its later track
MIN_LAST_FRAMES = 5  # fewer are only one track outlasting the other

AGGRESSIVENESS = 2  # of the voice detector
OPEN_AFTER_SECONDS = 0.08  # a click is shorter
CLOSE_AFTER_SECONDS = 0.32  # a gap between words is shorter
# Speech rises and falls. A chord or a fan, which webrtcvad takes for speech, stays at one level.
MIN_POWER_OVER_FLOOR = 4.0
# webrtcvad misses a faint voice, so it is raised until its loudest second is at this level.
MIN_LEVEL = 0.01  # root mean square: 40 dB under full scale, and under any ordinary recording
MAX_GAIN = 100.0
LOUD_QUANTILE = 0.8  # of a second's frames: a knock on the microphone is shorter than the rest


class FeatureStream:
    """Gives each second's features together with its samples of sound."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._video_clock = VideoClock()
        self._audio_clock = AudioClock()
        self._pictures = PictureConverter()
        self._video = VideoFeatures(runner)
        self._extractors = [extractor(runner) for extractor in EXTRACTORS]
        self._voice = VoiceGate()
        self._last_samples = np.zeros(SAMPLE_RATE, np.float32)
        self._second = 0

    def push(self, media: Media) -> None:
        if isinstance(media.frame, av.AudioFrame):
            self._audio_clock.place(media.time, media.frame)
        elif (slot := self._video_clock.place(media.time)) is not None:
            self._video.see(slot, self._pictures.convert(media.frame, media.pixel_aspect))

    def finished_seconds(self, now: float = 0.0) -> Iterator[tuple[Features, Array]]:
        """Each second that is whole or overdue. `now` lets time pass when no media does."""
        ends = self._track_ends()
        until = max(min(ends), max(*ends, now) - PATIENCE_SECONDS)
        while self._second + 1 <= until:
            yield self._close_second()

    def remainder(self) -> Iterator[tuple[Features, Array]]:
        """What is left when the media has ended. The last part may be under a second."""
        frames = round(max(self._track_ends()) * FPS)
        while (left := frames - self._second * FPS) >= MIN_LAST_FRAMES:
            yield self._close_second(left)

    def _track_ends(self) -> tuple[float, float]:
        return self._video_clock.next_slot / FPS, self._audio_clock.end / SAMPLE_RATE

    def _close_second(self, length: int = FPS) -> tuple[Features, Array]:
        frames = self._video.take(self._second)
        stills = self._video.take_still(self._second)
        samples, heard = self._audio_clock.take(self._second)
        voice = self._voice.mark(samples)
        if not voice.any():
            stills = {}
        self._second += 1
        self._video_clock.close_until(self._second * FPS)
        landmarks = [frame.landmarks for frame in frames]
        raw = RawSecond(samples, voice, landmarks, [x.crop for x in frames], [*stills.values()])
        features = Features(
            landmarks=np.array(landmarks, np.float16),
            placement=np.array([frame.placement for frame in frames], np.float32),
            sight=np.array([frame.sight for frame in frames], np.uint8),
            audio=self._encode_sound(samples, heard),
            heard=heard,
            voice=voice,
            has_mouth=np.isin(np.arange(FPS), [*stills]),
            extracted={
                x.key(): np.array([*x.extract(raw)], x.dtype).reshape(-1, *x.shape)
                for x in self._extractors
            },
        )
        return features[:length], samples

    def _encode_sound(self, samples: Array, heard: Array) -> Array:
        """Each second is encoded once, with the one before it as context."""
        chunk = np.concatenate([self._last_samples, samples])
        self._last_samples = samples
        if not heard.any():
            return np.zeros((FPS, WHISPER_WIDTH), np.float16)
        encoded: Array = self._runner.run("audio_encoder", samples=chunk[None])[0][0]
        return encoded.astype(np.float16)


def seconds_of(recording: Iterable[Media], runner: Runner) -> Iterator[Features]:
    """The features of a whole recording, for what is tracked now and judged later or never."""
    stream = FeatureStream(runner)
    for media in recording:
        stream.push(media)
        yield from (features for features, _ in stream.finished_seconds())
    yield from (features for features, _ in stream.remainder())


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
