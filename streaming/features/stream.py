"""Turns timed media into features, one second at a time."""

from collections.abc import Iterable, Iterator, Sequence

import av
import numpy as np

from detector.checks.catalogue import EXTRACTORS
from detector.features import Extractor, Features, RawSecond
from detector.runtime import Runner
from detector.units import FPS, SAMPLE_RATE, Array
from streaming.features.sound import SoundEncoder, VoiceGate
from streaming.features.upright import UprightTracker
from streaming.features.video import VideoFeatures
from streaming.media.clock import AudioClock, VideoClock
from streaming.media.frames import Media, PictureConverter

PATIENCE_SECONDS = 1.0  # how long a second waits for its later track
MIN_LAST_FRAMES = 5  # fewer are only one track outlasting the other


class FeatureStream:
    """Gives each second's features together with its samples of sound."""

    def __init__(
        self,
        runner: Runner,
        extractors: Sequence[type[Extractor]] = EXTRACTORS,
        video: VideoFeatures | None = None,
    ) -> None:
        self._runner = runner
        self._video_clock = VideoClock()
        self._audio_clock = AudioClock()
        self._pictures = PictureConverter()
        self._video = video or VideoFeatures(UprightTracker(runner))
        self._extractors = [extractor(runner) for extractor in extractors]
        self._voice = VoiceGate()
        self._sound = SoundEncoder(runner)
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
            audio=self._sound.encode(samples, heard),
            heard=heard,
            voice=voice,
            has_mouth=np.isin(np.arange(FPS), [*stills]),
            extracted={x.key(): x.measure(raw) for x in self._extractors},
        )
        return features[:length], samples


def seconds_of(
    recording: Iterable[Media], runner: Runner, extractors: Sequence[type[Extractor]] = EXTRACTORS
) -> Iterator[Features]:
    """The features of a whole recording, for what is tracked now and judged later or never."""
    stream = FeatureStream(runner, extractors)
    for media in recording:
        stream.push(media)
        yield from (features for features, _ in stream.finished_seconds())
    yield from (features for features, _ in stream.remainder())
