"""What cameras and weak links do to an honest caller, done on purpose."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, replace
from fractions import Fraction

import av
import cv2
import numpy as np

from detector.units import FPS, Array
from streaming.media import Media, PictureMaker

OPUS_RATE = 48_000


@dataclass(frozen=True)
class Degradation:
    """Applied in the order of the fields, as between a lens and a server."""

    mirror: bool = False
    blur: float = 0.0  # a Gaussian's standard deviation, in pixels
    scale: float = 1.0
    noise: float = 0.0  # standard deviation, in grey levels
    fps: float | None = None
    crf: int | None = None  # of H.264
    hiss_db: float | None = None  # white noise in the sound, in decibels of full scale
    opus_kbps: int | None = None
    sound_delay_ms: int = 0

    def __str__(self) -> str:
        changed = [f.name for f in fields(self) if getattr(self, f.name) != f.default]
        return ",".join(f"{name}={getattr(self, name):g}" for name in changed) or "original"

    def apply(self, recording: Iterable[Media]) -> Iterable[Media]:
        if self.fps:
            recording = _drop_frames(recording, self.fps)
        if self.mirror or self.blur or self.scale != 1 or self.noise or self.crf:
            recording = self._repaint(recording)
        if self.crf:
            recording = _through_h264(recording, self.crf)
        if self.hiss_db is not None:
            recording = _add_hiss(recording, 10 ** (self.hiss_db / 20))
        if self.opus_kbps:
            recording = _through_opus(recording, self.opus_kbps)
        if self.sound_delay_ms:
            recording = _delay(recording, self.sound_delay_ms / 1000)
        return recording

    def _repaint(self, recording: Iterable[Media]) -> Iterator[Media]:
        pictures, random = PictureMaker(), np.random.default_rng(0)
        for media in recording:
            if isinstance(media.frame, av.VideoFrame):
                picture = self._spoil(pictures.convert(media.frame, media.pixel_aspect), random)
                media = Media(media.time, av.VideoFrame.from_ndarray(picture, "rgb24"))
            yield media

    def _spoil(self, picture: Array, random: np.random.Generator) -> Array:
        if self.mirror:
            picture = cv2.flip(picture, 1)
        if self.blur:
            picture = cv2.GaussianBlur(picture, (0, 0), self.blur)
        height, width = (2 * max(1, round(side * self.scale / 2)) for side in picture.shape[:2])
        picture = cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA)
        if self.noise:
            grain = self.noise * random.standard_normal((height, width, 1), np.float32)
            picture = (picture + grain + 0.5).clip(0, 255).astype(np.uint8)
        return picture


# An owner must get through each of these, so a calibration is fitted on them all.
POOR_CONDITIONS = (
    Degradation(scale=0.75, crf=30, sound_delay_ms=120),
    Degradation(mirror=True, blur=1.5, crf=23),
    Degradation(noise=8, crf=26, hiss_db=-45, opus_kbps=16),
    Degradation(scale=0.5, fps=15, crf=26),
)


def _drop_frames(recording: Iterable[Media], fps: float) -> Iterator[Media]:
    last_kept = -1
    for media in recording:
        if isinstance(media.frame, av.VideoFrame):
            if int(media.time * fps) == last_kept:
                continue
            last_kept = int(media.time * fps)
        yield media


def _through_h264(recording: Iterable[Media], crf: int) -> Iterator[Media]:
    encoder = av.CodecContext.create("libx264", "w")
    decoder = av.CodecContext.create("h264", "r")
    encoder.options = {"preset": "veryfast", "tune": "zerolatency", "crf": str(crf)}
    encoder.pix_fmt, encoder.time_base = "yuv420p", Fraction(1, FPS)
    encoder.thread_count = decoder.thread_count = 1
    for media in recording:
        if isinstance(media.frame, av.AudioFrame):
            yield media
            continue
        if not encoder.is_open:
            encoder.width, encoder.height = media.frame.width, media.frame.height
        for packet in encoder.encode(media.frame):
            yield from (replace(media, frame=frame) for frame in decoder.decode(packet))


def _add_hiss(recording: Iterable[Media], level: float) -> Iterator[Media]:
    resampler, random = av.AudioResampler("flt", "mono", threads=1), np.random.default_rng(0)
    for media in recording:
        if isinstance(media.frame, av.VideoFrame):
            yield media
            continue
        for frame in resampler.resample(media.frame):
            samples = frame.to_ndarray() + level * random.standard_normal(frame.samples, np.float32)
            noisy = av.AudioFrame.from_ndarray(samples.clip(-1, 1), "flt", "mono")
            noisy.sample_rate = frame.sample_rate
            yield Media(media.time, noisy)


def _through_opus(recording: Iterable[Media], kbps: int) -> Iterator[Media]:
    encoder = av.CodecContext.create("libopus", "w")
    decoder = av.CodecContext.create("libopus", "r")
    encoder.options = {"application": "voip"}
    encoder.bit_rate, encoder.sample_rate = 1000 * kbps, OPUS_RATE
    encoder.format, encoder.layout, decoder.layout = "s16", "mono", "mono"
    for media in recording:
        if isinstance(media.frame, av.VideoFrame):
            yield media
            continue
        media.frame.time_base = Fraction(1, media.frame.sample_rate)
        media.frame.pts = round(media.time * media.frame.sample_rate)
        for packet in encoder.encode(media.frame):
            time = max(0, packet.pts or 0) / OPUS_RATE
            yield from (Media(time, frame) for frame in decoder.decode(packet))


def _delay(recording: Iterable[Media], seconds: float) -> Iterator[Media]:
    """A negative delay holds the picture back instead, as no time is before zero."""
    late = av.AudioFrame if seconds > 0 else av.VideoFrame
    for media in recording:
        yield replace(media, time=media.time + abs(seconds) * isinstance(media.frame, late))
