"""What cameras and weak links do to an honest caller, done on purpose."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, replace
from fractions import Fraction
from functools import partial

import av
import cv2
import numpy as np

from detector.units import FPS, SAMPLE_RATE, Array
from streaming.media.frames import Media, PictureConverter

OPUS_RATE = 48_000
HUNT_SECONDS = 3
HAZE = 60  # the grey level towards which backlight washes a picture out
TELEPHONE_BAND = (300, 3400)  # Hz
TELEPHONE_TAPS = 161
# In a room that rings for this many seconds, a laptop hears the walls as loudly as the mouth.
EVEN_REVERBERATION = 0.6
_OF_A_PICTURE = (
    *("mirror", "width", "keystone", "brightness", "flicker", "side_light", "warmth"),
    *("saturation", "contrast", "smoothing", "sharpening", "blur", "scale", "height", "noise"),
    *("denoising", "crf", "vp8_kbps"),  # the codecs need even sides
)


@dataclass(frozen=True)
class Degradation:
    """Changes to a recording, applied in the fields' order, as between a lens and a server."""

    speed: float = 1.0  # 1.2 turns 25 frames a second into a webcam's 30, of which mien drops some
    mirror: bool = False
    width: float = 1.0  # some phones squeeze the picture
    keystone: float = 0.0  # a near lens from below: the picture's foot is wider by this share
    brightness: float = 1.0
    flicker: float = 0.0  # the share by which an automatic exposure hunts up and down
    side_light: float = 0.0  # the share of its light that one edge of the picture loses
    warmth: float = 0.0  # the share by which a lamp raises red and lowers blue
    saturation: float = 1.0
    contrast: float = 1.0  # under 1 is backlight, and over 1 clips as sunlight does
    smoothing: int = 0  # of the skin: differences under this many grey levels are evened out
    sharpening: float = 0.0
    blur: float = 0.0  # a Gaussian's standard deviation, in pixels
    scale: float = 1.0
    height: int | None = None  # in pixels, in place of `scale`
    noise: float = 0.0  # standard deviation, in grey levels
    denoising: int = 0  # changes between frames of under this many grey levels are damped
    fps: float | None = None
    shutter: float = 0.0  # the seconds over which each frame is exposed, which blurs motion
    crf: int | None = None  # of H.264
    vp8_kbps: int | None = None
    reverberation: float = 0.0  # RT60 in seconds: 0.3 in a furnished room, and 0.7 in a bare one
    telephone: bool = False  # a headset that passes only the telephone band
    hiss_db: float | None = None  # white noise in the sound, in decibels of full scale
    opus_kbps: int | None = None
    sound_delay_ms: int = 0

    def __str__(self) -> str:
        changed = [f.name for f in fields(self) if getattr(self, f.name) != f.default]
        return ",".join(f"{name}={getattr(self, name):g}" for name in changed) or "original"

    def apply(self, recording: Iterable[Media]) -> Iterable[Media]:
        if self.speed != 1:
            recording = _sped_up(recording, self.speed)
        if self.shutter:
            recording = _blur_motion(recording, self.shutter)
        if self.fps:
            recording = _drop_frames(recording, self.fps)
        if any(getattr(self, name) != getattr(Degradation, name) for name in _OF_A_PICTURE):
            recording = self._degrade_pictures(recording)
        if self.crf:
            options = {"preset": "veryfast", "tune": "zerolatency", "crf": str(self.crf)}
            recording = _through_codec(recording, "libx264", "h264", options)
        if self.vp8_kbps:
            options = {"deadline": "realtime", "cpu-used": "-6", "lag-in-frames": "0"}
            options |= dict.fromkeys(("b", "minrate", "maxrate"), f"{self.vp8_kbps}k")
            recording = _through_codec(recording, "libvpx", "vp8", options)
        if self.reverberation:
            recording = _filter_sound(recording, room_response(self.reverberation))
        if self.telephone:
            recording = _filter_sound(recording, telephone_response())
        if self.hiss_db is not None:
            recording = _add_hiss(recording, 10 ** (self.hiss_db / 20))
        if self.opus_kbps:
            recording = _through_opus(recording, self.opus_kbps)
        if self.sound_delay_ms:
            recording = _delay(recording, self.sound_delay_ms / 1000)
        return recording

    def _degrade_pictures(self, recording: Iterable[Media]) -> Iterator[Media]:
        pictures = PictureConverter()
        random = np.random.default_rng(0)
        last = None
        for media in recording:
            if isinstance(media.frame, av.VideoFrame):
                picture = pictures.convert(media.frame, media.pixel_aspect)
                picture = self._degrade_picture(self._light(picture, media.time), random)
                if self.denoising and last is not None and last.shape == picture.shape:
                    is_noise = cv2.blur(cv2.absdiff(picture, last), (3, 3)) < self.denoising
                    picture = np.where(
                        is_noise, cv2.addWeighted(picture, 0.5, last, 0.5, 0), picture
                    )
                last = picture
                media = Media(media.time, av.VideoFrame.from_ndarray(picture, "rgb24"))
            yield media

    def _light(self, picture: Array, time: float) -> Array:
        if self.saturation != 1:
            grey = cv2.cvtColor(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
            picture = cv2.addWeighted(picture, self.saturation, grey, 1 - self.saturation, 0)
        exposure = self.brightness * (1 + self.flicker * np.sin(2 * np.pi * time / HUNT_SECONDS))
        across = np.linspace(1, 1 - self.side_light, picture.shape[1], dtype=np.float32)[:, None]
        tint = 1 + self.warmth, 1, 1 - self.warmth
        gains = np.float32(exposure) * across * np.array(tint, np.float32)
        if (gains == 1).all():
            return picture
        lit: Array = (picture * gains + 0.5).clip(0, 255).astype(np.uint8)
        return lit

    def _degrade_picture(self, picture: Array, random: np.random.Generator) -> Array:
        if self.mirror:
            picture = cv2.flip(picture, 1)
        if self.keystone:
            picture = _keystone(picture, self.keystone)
        if self.contrast != 1:
            haze = max(0, HAZE * (1 - self.contrast))
            picture = cv2.convertScaleAbs(picture, alpha=self.contrast, beta=haze)
        if self.smoothing:
            reach = max(2, round(self.smoothing / 20))
            picture = cv2.bilateralFilter(picture, 2 * reach + 1, self.smoothing, reach + 1)
        if self.sharpening:
            soft = cv2.GaussianBlur(picture, (0, 0), 1.2)
            picture = cv2.addWeighted(picture, 1 + self.sharpening, soft, -self.sharpening, 0)
        if self.blur:
            picture = cv2.GaussianBlur(picture, (0, 0), self.blur)
        sides = picture.shape[0], picture.shape[1] * self.width
        scale = self.height / sides[0] if self.height else self.scale
        height, width = (2 * max(1, round(side * scale / 2)) for side in sides)
        picture = cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA)
        if self.noise:
            grain = self.noise * random.standard_normal((height, width, 1), np.float32)
            picture = (picture + grain + 0.5).clip(0, 255).astype(np.uint8)
        return picture


# `mien evaluate --poor-conditions` tries these. No calibration is fitted on them.
POOR_CONDITIONS = (
    Degradation(scale=0.75, crf=30, sound_delay_ms=120),
    Degradation(mirror=True, blur=1.5, crf=23),
    Degradation(noise=8, crf=26, hiss_db=-45, opus_kbps=16),
    Degradation(scale=0.5, fps=15, crf=26),
    # A meeting's tiles: encoded for the meeting, and again by the browser that shares it.
    Degradation(height=360, crf=26, vp8_kbps=1000, opus_kbps=24),
    Degradation(height=180, crf=26, vp8_kbps=500, opus_kbps=24),
)

# `mien evaluate --everyday` tries these. Nor is any calibration fitted on them.
EVERYDAY_CONDITIONS = {
    "overexposed": Degradation(brightness=1.5, crf=23),
    "against the light": Degradation(contrast=0.35, saturation=0.6, crf=23),
    "a dim room": Degradation(brightness=0.4, noise=2, crf=23),
    "a lamp to one side": Degradation(side_light=0.7, warmth=0.2, crf=23),
    "hunting exposure": Degradation(flicker=0.25, crf=23),
    "skin smoothing": Degradation(smoothing=60, crf=23),
    "denoising": Degradation(noise=3, denoising=8, crf=23),
    "sharpening": Degradation(sharpening=1.2, crf=23),
    "10 frames a second": Degradation(fps=10, shutter=0.1, crf=23),
    "squeezed": Degradation(width=0.85, crf=23),
    "a near lens from below": Degradation(keystone=0.2, crf=23),
    "a telephone headset": Degradation(telephone=True, opus_kbps=16),
    "a bare room": Degradation(reverberation=0.7),
}


def any_degradation(seed: int) -> Degradation:
    """A random camera and link, for a copy of a clip to learn from."""
    random = np.random.default_rng(seed)
    sometimes = partial(_sometimes, random)
    is_vp8 = random.random() < 0.5
    return Degradation(
        speed=sometimes(0.35, 1.2, 1.2, otherwise=1),
        mirror=random.random() < 0.5,
        width=sometimes(0.15, 0.85, 1.15, otherwise=1),
        contrast=sometimes(0.35, 0.4, 1.8, otherwise=1),
        smoothing=round(sometimes(0.2, 15, 50)),
        sharpening=sometimes(0.15, 0.4, 1.2),
        blur=sometimes(0.3, 0.6, 1.8),
        scale=sometimes(0.3, 0.55, 0.9, otherwise=1),
        noise=round(sometimes(0.35, 2, 8)),
        denoising=round(sometimes(0.25, 4, 10)),
        fps=round(sometimes(0.2, 15, 20)) or None,
        crf=None if is_vp8 else int(random.integers(20, 31)),
        vp8_kbps=int(random.integers(150, 700)) if is_vp8 else None,
    )


def any_room(seed: int) -> Degradation:
    """A random light, webcam filter and microphone over a good link, for another such copy."""
    random = np.random.default_rng([seed, 1])
    sometimes = partial(_sometimes, random)
    is_backlit = random.random() < 0.2
    fps = round(sometimes(0.25, 9.5, 13))
    return Degradation(
        mirror=random.random() < 0.5,
        width=sometimes(0.15, 0.8, 1.2, otherwise=1),
        keystone=sometimes(0.15, -0.25, 0.25),
        brightness=1 if is_backlit else sometimes(0.5, 0.35, 1.7, otherwise=1),
        flicker=sometimes(0.1, 0.1, 0.3),
        side_light=sometimes(0.2, 0.3, 0.8),
        warmth=sometimes(0.4, -0.15, 0.25),
        saturation=sometimes(0.4, 0.4, 1.3, otherwise=1),
        contrast=sometimes(is_backlit, 0.28, 0.6, otherwise=1),
        smoothing=round(sometimes(0.25, 35, 90)),
        sharpening=sometimes(0.15, 0.5, 1.6),
        noise=round(sometimes(0.25, 1, 4)),
        denoising=round(sometimes(0.2, 4, 12)),
        fps=fps or None,
        shutter=sometimes(0.7, 0.05, 1 / fps) if fps else 0,
        crf=int(random.integers(18, 26)),
        reverberation=sometimes(0.2, 0.3, 0.8),
        telephone=random.random() < 0.15,
    )


def _sometimes(
    random: np.random.Generator, chance: float, low: float, high: float, otherwise: float = 0
) -> float:
    return round(random.uniform(low, high), 2) if random.random() < chance else otherwise


def _sped_up(recording: Iterable[Media], speed: float) -> Iterator[Media]:
    for media in recording:
        if isinstance(media.frame, av.AudioFrame):
            media.frame.sample_rate = round(media.frame.sample_rate * speed)
        yield replace(media, time=media.time / speed)


def _keystone(picture: Array, share: float) -> Array:
    height, width = picture.shape[:2]
    corners = np.array([[0, 0], [width, 0], [0, height], [width, height]], np.float32)
    moved = corners + np.outer([1, -1, -1, 1], [share * width / 4, 0]).astype(np.float32)
    view = cv2.getPerspectiveTransform(corners, moved)
    return cv2.warpPerspective(picture, view, (width, height), borderMode=cv2.BORDER_REPLICATE)


def _blur_motion(recording: Iterable[Media], seconds: float) -> Iterator[Media]:
    pictures = PictureConverter()
    exposed: list[tuple[float, Array]] = []
    for media in recording:
        if isinstance(media.frame, av.VideoFrame):
            picture = pictures.convert(media.frame, media.pixel_aspect)
            exposed = [
                (time, earlier)
                for time, earlier in [*exposed, (media.time, picture)]
                if time > media.time - seconds and earlier.shape == picture.shape
            ]
            mean = np.stack([x for _, x in exposed]).mean(0, np.float32).round().astype(np.uint8)
            media = Media(media.time, av.VideoFrame.from_ndarray(mean, "rgb24"))
        yield media


def _drop_frames(recording: Iterable[Media], fps: float) -> Iterator[Media]:
    last_kept = -1
    for media in recording:
        if isinstance(media.frame, av.VideoFrame):
            if int(media.time * fps) == last_kept:
                continue
            last_kept = int(media.time * fps)
        yield media


def _through_codec(
    recording: Iterable[Media], writer: str, reader: str, options: dict[str, str]
) -> Iterator[Media]:
    encoder = av.VideoCodecContext.create(writer, "w")
    decoder = av.VideoCodecContext.create(reader, "r")
    assert isinstance(encoder, av.VideoCodecContext) and isinstance(decoder, av.VideoCodecContext)
    encoder.options = {**options}
    encoder.pix_fmt = "yuv420p"
    encoder.time_base = Fraction(1, FPS)
    encoder.thread_count = decoder.thread_count = 1
    for media in recording:
        if isinstance(media.frame, av.AudioFrame):
            yield media
            continue
        if not encoder.is_open:
            encoder.width = media.frame.width
            encoder.height = media.frame.height
        for packet in encoder.encode(media.frame):
            yield from (replace(media, frame=frame) for frame in decoder.decode(packet))


def room_response(seconds: float, seed: int = 0) -> Array:
    """The impulse response of a room in which sound takes this long to fall by 60 dB."""
    times = np.arange(round(seconds * SAMPLE_RATE) + 2) / SAMPLE_RATE
    response = np.random.default_rng(seed).standard_normal(len(times)) * 1000 ** (-times / seconds)
    response *= np.sqrt(seconds / EVEN_REVERBERATION) / np.linalg.norm(response)
    response[0] = 1  # the direct sound
    return np.asarray(response / np.linalg.norm(response))


def telephone_response() -> Array:
    """The impulse response of a band-pass filter. It delays the sound by 5 ms."""
    offsets = np.arange(TELEPHONE_TAPS) - TELEPHONE_TAPS // 2
    low, high = (2 * edge / SAMPLE_RATE for edge in TELEPHONE_BAND)
    ideal = high * np.sinc(high * offsets) - low * np.sinc(low * offsets)
    return np.asarray(ideal * np.hamming(TELEPHONE_TAPS))


def _filter_sound(recording: Iterable[Media], response: Array) -> Iterator[Media]:
    resampler = av.AudioResampler("flt", "mono", SAMPLE_RATE, threads=1)
    ringing = np.zeros(len(response) - 1, np.float32)
    for media in recording:
        if isinstance(media.frame, av.VideoFrame):
            yield media
            continue
        for frame in resampler.resample(media.frame):
            samples = np.convolve(frame.to_ndarray()[0], response.astype(np.float32))
            samples[: len(ringing)] += ringing
            samples, ringing = np.split(samples, [frame.samples])
            filtered = av.AudioFrame.from_ndarray(samples[None].clip(-1, 1), "flt", "mono")
            filtered.sample_rate = SAMPLE_RATE
            yield Media(media.time, filtered)


def _add_hiss(recording: Iterable[Media], level: float) -> Iterator[Media]:
    resampler = av.AudioResampler("flt", "mono", threads=1)
    random = np.random.default_rng(0)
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
    encoder.bit_rate = 1000 * kbps
    encoder.sample_rate = OPUS_RATE
    encoder.format = "s16"
    encoder.layout = "mono"
    decoder.layout = "mono"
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
    """Delays the sound. A negative delay holds the picture back, as no time is before zero."""
    late = av.AudioFrame if seconds > 0 else av.VideoFrame
    for media in recording:
        yield replace(media, time=media.time + abs(seconds) * isinstance(media.frame, late))
