"""What goes on before a caller's camera and microphone, staged on a clip 320 pixels wide."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction

import av
import cv2
import numpy as np

from detector.units import FPS, SAMPLE_RATE
from streaming.media.frames import Media


@dataclass(frozen=True)
class Scene:
    """`paint` and `sound` get a picture or some samples, and the time. None sends nothing."""

    paint: object = None
    sound: object = None
    sound_delay: float = 0.0
    kbps: tuple[int, ...] = ()  # a round of VP8 for each

    def staged(self, recording, start=0.0, end=math.inf):
        codecs = [Vp8(kbps) for kbps in self.kbps]
        for media in recording:
            if not start <= media.time < end:
                yield media
            elif isinstance(media.frame, av.AudioFrame):
                if (frame := self._sounded(media)) is not None:
                    yield Media(max(0.0, media.time + self.sound_delay), frame)
            elif (frame := self._painted(media)) is not None:
                for codec in codecs:
                    frame = codec.passed(frame)
                yield replace(media, frame=frame)

    def filmed(self, pictures, step=1):
        """The same for bare pictures, which are `step` frames apart."""
        frames = (av.VideoFrame.from_ndarray(picture, "rgb24") for picture in pictures)
        recording = (Media(number * step / FPS, frame) for number, frame in enumerate(frames))
        return (media.frame.to_ndarray(format="rgb24") for media in self.staged(recording))

    def _painted(self, media):
        picture = media.frame.to_ndarray(format="rgb24")
        if self.paint and (picture := self.paint(picture, media.time)) is None:
            return None
        picture = np.ascontiguousarray(picture.clip(0, 255), np.uint8)
        return av.VideoFrame.from_ndarray(picture, "rgb24")

    def _sounded(self, media):
        samples = media.frame.to_ndarray()[0]
        if self.sound and (samples := self.sound(samples, media.time)) is None:
            return None
        frame = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), "flt", "mono")
        frame.sample_rate = media.frame.sample_rate
        return frame


class Vp8:
    """As a browser sets it: a steady rate, and no frame held back."""

    def __init__(self, kbps):
        self._encoder = av.CodecContext.create("libvpx", "w")
        self._decoder = av.CodecContext.create("vp8", "r")
        self._encoder.options = {"deadline": "realtime", "cpu-used": "-6", "lag-in-frames": "0"}
        self._encoder.pix_fmt = "yuv420p"
        self._encoder.time_base = Fraction(1, FPS)
        self._encoder.bit_rate = 1000 * kbps
        self._encoder.gop_size = 3000
        self._encoder.thread_count = self._decoder.thread_count = 1
        self._frames = 0

    def passed(self, frame):
        if not self._encoder.is_open:
            self._encoder.width = frame.width
            self._encoder.height = frame.height
        frame.pts = self._frames
        frame.time_base = self._encoder.time_base
        self._frames += 1
        [packet] = self._encoder.encode(frame)
        return self._decoder.decode(packet)[0]


def nothing(_, time):
    return None


def zeros(values, time):
    return np.zeros_like(values)


def at_fps(rate, paint=lambda picture, time: picture):
    return lambda picture, time: (
        paint(picture, time) if round(time * FPS) * rate % FPS < rate else None
    )


def frozen():
    held = []

    def paint(picture, time):
        held[:] = held or [picture]
        return held[0]

    return paint


def leaving(start, end):
    """Out by the side within a second, and back in the same way."""

    def paint(picture, time):
        shift = picture.shape[1] * min(1, time - start, end - time)
        move = np.float32([[1, 0, shift], [0, 1, 0]])
        return cv2.warpAffine(picture, move, picture.shape[1::-1], borderValue=(120, 115, 105))

    return paint


def hand_over_the_mouth(picture, time, top=180):
    """Four shaded fingers in the colour of the nose, which are never quite still."""
    skin = picture[top - 60 : top - 20, 130:190].mean((0, 1))
    x = round(4 * math.sin(2.3 * time))
    y = round(3 * math.sin(3.1 * time))
    picture = picture.copy()
    for finger, tip in enumerate((108, 96, 102, 120)):
        height = top + 21 * finger + y
        ends = (tip + x, height), (330, height + 30)
        for width, light in ((25, 0.62), (21, 0.8), (15, 0.93), (7, 1.0)):
            cv2.line(picture, *ends, (light * skin).tolist(), width, cv2.LINE_AA)
    picture[top - 15 :] = cv2.GaussianBlur(picture[top - 15 :], (0, 0), 1.2)
    return picture


def beside(recording):
    """Another person's clip, at the caller's side."""
    others = (x.frame for x in recording if isinstance(x.frame, av.VideoFrame))
    return lambda picture, time: np.hstack([next(others).to_ndarray(format="rgb24"), picture])


def dim(light, grain):
    """Little light, and a small sensor's coloured grain, which is wider than a pixel."""
    random = np.random.default_rng(0)

    def paint(picture, time):
        noise = random.standard_normal(picture.shape, np.float32)
        noise = cv2.GaussianBlur(noise + noise.mean(2, keepdims=True), (0, 0), 0.8)
        return light * cv2.GaussianBlur(picture, (0, 0), 0.8) + grain * noise / noise.std()

    return paint


def hand_held(picture, time):
    """The picture wanders, rolls and breathes, and the exposure hunts."""
    size = picture.shape[1::-1]
    roll = 2 * math.sin(1.7 * time)
    move = cv2.getRotationMatrix2D(np.divide(size, 2), roll, 1 + 0.03 * math.sin(time))
    move[:, 2] += (8 * math.sin(2.9 * time), 6 * math.sin(4.1 * time))
    moved = cv2.warpAffine(picture, move, size, borderMode=cv2.BORDER_REPLICATE)
    return cv2.convertScaleAbs(moved, alpha=1 + 0.25 * math.sin(2.3 * time))


def turned(quarters):
    return lambda picture, time: np.rot90(picture, quarters)


def turning(start, end):
    """Onto its side within half a second, and back in the same way."""

    def paint(picture, time):
        size = picture.shape[1::-1]
        degrees = 180 * min(0.5, time - start, end - time)
        turn = cv2.getRotationMatrix2D(np.divide(size, 2), degrees, 1)
        return cv2.warpAffine(picture, turn, size, borderMode=cv2.BORDER_REPLICATE)

    return paint


def upright_in_portrait(picture, time):
    """A browser keeps the picture upright, and swaps its width and height."""
    return cv2.copyMakeBorder(picture[:, 30:-30], 70, 70, 0, 0, cv2.BORDER_REPLICATE)


def road(voice=0.0, seed=0):
    """A rumble that swells as cars pass, an engine's drone and a bump now and then."""
    random = np.random.default_rng(seed)
    time = np.arange(60 * SAMPLE_RATE) / SAMPLE_RATE
    hertz = np.fft.rfftfreq(len(time), 1 / SAMPLE_RATE)
    rumble = np.fft.irfft(np.fft.rfft(random.standard_normal(len(time))) / (hertz + 60))
    swell = 1 + 3 * np.sin(time * np.pi / 4.3) ** 8
    for bump in random.uniform(0, 60, 40):
        swell += 3 * np.exp(-np.abs(time - bump) / 0.06)
    turns = 2 * np.pi * np.cumsum(45 + 12 * np.sin(time / 1.7)) / SAMPLE_RATE
    engine = sum(np.sin(order * turns) / order for order in range(1, 9))
    noise = 0.02 * rumble / rumble.std() * swell + 0.01 * engine
    return lambda samples, at: voice * samples + noise[round(at * SAMPLE_RATE) :][: len(samples)]
