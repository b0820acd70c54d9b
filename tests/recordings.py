"""Writes one performance in the many ways that cameras, browsers and editors store it."""

from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import groupby

import av
import cv2
import numpy as np

from streaming.synthetic import SAMPLE_RATE, video_frames, voice_samples
from tests.support import SMALL

ENCODER_OPTIONS = {
    "libx264": {"preset": "ultrafast", "crf": "16", "bf": "2"},
    "libx265": {
        "preset": "ultrafast",
        "crf": "6",
        "x265-params": "log-level=none:bframes=0:pools=none",
    },
    "libvpx": {"deadline": "realtime", "cpu-used": "8", "b": "2M"},
    "libvpx-vp9": {"deadline": "realtime", "cpu-used": "8", "b": "2M"},
}
HIGH_QUALITY = {"b": "8M", "qmax": "3"}
HLG, PQ = 18, 16


@dataclass(frozen=True)
class Take:
    """What happened in front of the camera."""

    times: np.ndarray
    pictures: list
    sound: np.ndarray  # [channels, samples], at 16 kHz

    @classmethod
    def synthetic(cls, persona, seconds=6, fps=25, seed=1, **options):
        pictures = [*video_frames(persona, seconds, seed=seed, size=SMALL, fps=fps, **options)]
        sound = voice_samples(persona, seconds, seed=seed)[None]
        return cls(np.arange(len(pictures)) / fps, pictures, sound)

    @classmethod
    def read(cls, path, seconds):
        """For a clip of the corpus."""
        with av.open(path) as file:
            frames = zip(range(seconds * 25), file.decode(video=0), strict=False)
            pictures = [frame.to_ndarray(format="rgb24") for _, frame in frames]
        with av.open(path) as file:
            sound = np.hstack([frame.to_ndarray() for frame in file.decode(audio=0)])
        return cls(np.arange(len(pictures)) / 25, pictures, sound[:, : seconds * SAMPLE_RATE])

    def keeping(self, frames):
        return replace(self, times=self.times[frames], pictures=[self.pictures[i] for i in frames])

    def sounding(self, sound):
        return replace(self, sound=np.atleast_2d(sound).astype(np.float32))

    def taking_turns_with(self, other, seconds):
        """Both must be of one length, at one frame rate."""
        turns = (self.times // seconds % 2).astype(int)
        pictures = [(self, other)[turn].pictures[i] for i, turn in enumerate(turns)]
        is_other = np.arange(self.sound.shape[1]) / SAMPLE_RATE // seconds % 2 == 1
        return Take(self.times, pictures, np.where(is_other, other.sound, self.sound))


@dataclass(frozen=True)
class Recorder:
    """How it is stored."""

    name: str = "clip.mp4"
    format: str | None = None
    muxing: dict = field(default_factory=dict)
    video: str | None = "libx264"
    audio: str | None = "aac"
    fps: Fraction | int = 25  # as stated
    tick: Fraction = Fraction(1, 90_000)
    pixels: str = "yuv420p"
    lens: object = lambda picture, time: picture
    display: tuple = ()  # degrees anticlockwise, then the two flips
    pixel_aspect: Fraction | None = None
    colour: dict = field(default_factory=dict)
    rate: int = SAMPLE_RATE
    layout: str | None = None
    starts: tuple = (0, 0)  # of picture and sound: what came before is not recorded
    clock: float = 0  # its reading at the start
    before: object = lambda file: []  # adds tracks ahead of the two, and gives their packets

    def write(self, take, folder):
        path = folder / self.name
        muxing = {"max_interleave_delta": "0", **self.muxing}
        with av.open(path, "w", self.format, container_options=muxing) as file:
            packets = self.before(file)
            tracks = [self._film(file, take)] if self.video else []
            tracks += [self._tape(file, take)] if self.audio else []
            packets += [packet for track in tracks for packet in track]
            file.mux(packets)
        return path

    def _film(self, file, take):
        shown = (
            (time, self.lens(picture, time))
            for time, picture in zip(take.times, take.pictures, strict=True)
            if time >= self.starts[0]
        )
        stream = file.add_stream(self.video, self.fps, time_base=self.tick)
        encoder = stream.codec_context
        if self.display:
            stream.set_display_rotation(*self.display)
        for (height, width, _), run in groupby(shown, lambda pair: pair[1].shape):
            if encoder.is_open:  # a new size takes a new encoder
                encoder = av.CodecContext.create(self.video, "w")
            self._set_up(encoder, width, height)
            frames = (self._frame(*pair) for pair in run)
            for packet in [x for frame in frames for x in encoder.encode(frame)] + encoder.encode():
                packet.stream = stream
                yield packet

    def _set_up(self, encoder, width, height):
        encoder.width, encoder.height, encoder.pix_fmt = width, height, self.pixels
        encoder.time_base, encoder.framerate, encoder.thread_count = self.tick, self.fps, 1
        encoder.options = dict(ENCODER_OPTIONS.get(self.video, HIGH_QUALITY))
        if self.pixel_aspect:
            encoder.sample_aspect_ratio = self.pixel_aspect
        for tag, value in self.colour.items():
            setattr(encoder, tag, value)

    def _frame(self, time, picture):
        frame = av.VideoFrame.from_ndarray(picture, "rgb48le" if picture.itemsize == 2 else "rgb24")
        frame = frame.reformat(
            format=self.pixels,
            dst_colorspace={1: "itu709", 9: "bt2020"}.get(self.colour.get("colorspace")),
            dst_color_range=self.colour.get("color_range"),
            threads=1,
        )
        frame.pts, frame.time_base = round((self.clock + time) / self.tick), self.tick
        return frame

    def _tape(self, file, take):
        layout = self.layout or ("mono", "stereo")[len(take.sound) - 1]
        stream = file.add_stream(self.audio, self.rate, layout=layout)
        sound = take.sound[:, round(self.starts[1] * SAMPLE_RATE) :]
        frame = av.AudioFrame.from_ndarray(sound.T.reshape(1, -1).copy(), "flt", layout)
        frame.sample_rate, frame.time_base = SAMPLE_RATE, Fraction(1, SAMPLE_RATE)
        frame.pts = round((self.clock + self.starts[1]) * SAMPLE_RATE)
        resampler = av.AudioResampler(rate=self.rate, frame_size=1024)
        pieces = resampler.resample(frame) + resampler.resample(None)
        yield from (packet for piece in [*pieces, None] for packet in stream.encode(piece))


def resized(width, height):
    return lambda picture, _: cv2.resize(picture, (width, height), interpolation=cv2.INTER_CUBIC)


def in_a_room(width, height, scale=1.0, at=(0.5, 0.5)):
    """Puts the picture on a plain wall. `at` is the share of the spare room to its left and top."""

    def lens(picture, _):
        picture = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
        rows, columns = height - picture.shape[0], width - picture.shape[1]
        left, top = round(columns * at[0]), round(rows * at[1])
        margins = top, rows - top, left, columns - left
        return cv2.copyMakeBorder(picture, *margins, cv2.BORDER_CONSTANT, value=(150, 140, 130))

    return lens


def high_dynamic_range(curve):
    """Places an ordinary picture in HDR as ITU-R BT.2408 does, with white at 203 nits."""
    to_bt2020 = np.array(
        [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]]
    )

    def lens(picture, _):
        nits = 203 * cv2.transform((picture / np.float32(255)) ** 2.4, to_bt2020) + 1e-6
        if curve == PQ:
            power = (nits / 10_000) ** 0.1593017578125
            signal = ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
        else:
            luminance = (nits / 1000) @ np.float32([0.2627, 0.678, 0.0593])
            scene = nits / 1000 * luminance[..., None] ** (-0.2 / 1.2)
            bright = 0.17883277 * np.log((12 * scene - 0.28466892).clip(1e-6)) + 0.55991073
            signal = np.where(scene <= 1 / 12, np.sqrt(3 * scene), bright)
        return (65535 * signal).astype(np.uint16)

    colour = {"color_trc": curve, "color_primaries": 9, "colorspace": 9, "color_range": 1}
    return Recorder("hdr.mov", video="libx265", pixels="yuv420p10le", lens=lens, colour=colour)


def music(seconds, seed=0):
    """Plucked notes over a drum. Unlike a steady chord, it rises and falls as speech does."""
    random, time = np.random.default_rng(seed), np.arange(SAMPLE_RATE // 4) / SAMPLE_RATE
    beats = []
    for beat, step in enumerate(random.choice([0, 2, 4, 7, 9, 12], 4 * seconds)):
        hertz = 196 * 2 ** (step / 12)
        note = sum(np.sin(2 * np.pi * hertz * n * time) / n for n in range(1, 8))
        drum = (beat % 2) * random.standard_normal(len(time)) * np.exp(-40 * time)
        beats.append(0.15 * (note * np.exp(-9 * time) + drum))
    return np.concatenate(beats)
