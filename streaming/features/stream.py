"""Turns timed media into features, one second at a time."""

from collections.abc import Iterable, Iterator

import av
import numpy as np

from detector.face.closeups import crop_mouth, encode_face, sharpness
from detector.face.flow import FlowMeter
from detector.features import Features
from detector.runtime import Runner
from detector.units import FACE_VALUES, FPS, MOUTH_SHAPE, SAMPLE_RATE, WHISPER_WIDTH, Array
from streaming.features.video import Still, VideoFeatures
from streaming.features.voice import VoiceGate
from streaming.media.clock import AudioClock, VideoClock
from streaming.media.frames import Media, PictureConverter

PATIENCE_SECONDS = 1.0  # how long a second waits for its later track
MIN_LAST_FRAMES = 5  # fewer are only one track outlasting the other
FACE_EVERY_STILLS = 2  # more would tell people apart no better


class FeatureStream:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._video_clock = VideoClock()
        self._audio_clock = AudioClock()
        self._pictures = PictureConverter()
        self._faces = VideoFeatures(runner)
        self._flow = FlowMeter()
        self._voice = VoiceGate()
        self.samples = np.zeros(SAMPLE_RATE, np.float32)  # of the second that was last yielded
        self._second = 0
        self._stills = 0

    def push(self, media: Media) -> None:
        if isinstance(media.frame, av.AudioFrame):
            self._audio_clock.place(media.time, media.frame)
        elif (slot := self._video_clock.place(media.time)) is not None:
            self._faces.see(slot, self._pictures.convert(media.frame, media.pixel_aspect))

    def finished_seconds(self, now: float = 0.0) -> Iterator[Features]:
        """Each second that is whole or overdue. `now` lets time pass when no media does."""
        ends = self._track_ends()
        until = max(min(ends), max(*ends, now) - PATIENCE_SECONDS)
        while self._second + 1 <= until:
            yield self._close_second()

    def remainder(self) -> Iterator[Features]:
        """What is left when the media has ended. The last part may be under a second."""
        frames = round(max(self._track_ends()) * FPS)
        while (left := frames - self._second * FPS) >= MIN_LAST_FRAMES:
            yield self._close_second()[:left]

    def _track_ends(self) -> tuple[float, float]:
        return self._video_clock.next_slot / FPS, self._audio_clock.end / SAMPLE_RATE

    def _close_second(self) -> Features:
        glimpses = self._faces.take(self._second)
        samples, heard = self._audio_clock.take(self._second)
        voice = self._voice.mark(samples)
        still = self._faces.take_still(self._second)
        stills = [still] if still and voice.any() else []
        mouths, faces = [*map(self._encode_mouth, stills)], [*map(self._encode_face, stills)]
        # Only speech is judged, so the frames of a silence are not worth their cost.
        flow = [
            self._flow.measure(glimpse.crop if is_spoken else None, glimpse.landmarks)
            for glimpse, is_spoken in zip(glimpses, voice, strict=True)
        ]
        self._second += 1
        self._video_clock.close_until(self._second * FPS)
        return Features(
            landmarks=np.array([glimpse.landmarks for glimpse in glimpses], np.float16),
            placement=np.array([glimpse.placement for glimpse in glimpses], np.float32),
            sight=np.array([glimpse.sight for glimpse in glimpses], np.uint8),
            audio=self._encode_sound(samples, heard),
            heard=heard,
            voice=voice,
            flow=np.array(flow, np.float16),
            has_mouth=np.isin(np.arange(FPS), [still.slot % FPS for still in stills]),
            mouths=np.array(mouths, np.float16).reshape(-1, *MOUTH_SHAPE),
            sharpness=np.array([sharpness(x.picture, x.landmarks) for x in stills], np.float32),
            faces=np.array(faces, np.float16).reshape(-1, FACE_VALUES),
        )

    def _encode_mouth(self, still: Still) -> Array:
        crop = crop_mouth(still.picture, still.landmarks)
        encoded: Array = self._runner.run("mouth_encoder", crop=crop[None])[0][0]
        return encoded

    def _encode_face(self, still: Still) -> Array:
        is_due, self._stills = self._stills % FACE_EVERY_STILLS == 0, self._stills + 1
        if not is_due:
            return np.zeros(FACE_VALUES)
        return encode_face(self._runner, still.picture, still.landmarks)

    def _encode_sound(self, samples: Array, heard: Array) -> Array:
        """Each second is encoded once, with the one before it as context."""
        chunk = np.concatenate([self.samples, samples])
        self.samples = samples
        if not heard.any():
            return np.zeros((FPS, WHISPER_WIDTH), np.float16)
        encoded: Array = self._runner.run("audio_encoder", samples=chunk[None])[0][0]
        return encoded.astype(np.float16)


def seconds_of(recording: Iterable[Media], runner: Runner) -> Iterator[Features]:
    stream = FeatureStream(runner)
    for media in recording:
        stream.push(media)
        yield from stream.finished_seconds()
    yield from stream.remainder()
