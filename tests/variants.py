"""Files that must all give the clean clip's verdict."""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache

import av
import cv2
import numpy as np

from tests.recordings import HLG, PQ, Recorder, Take, high_dynamic_range, in_a_room, resized

NTSC = Fraction(30_000, 1001)


@dataclass(frozen=True)
class Variant:
    recorder: Recorder
    edit: object = lambda take: take
    fps: float = 25  # at which the caller is filmed
    afterwards: object = lambda content: content

    def write(self, take, folder):
        path = self.recorder.write(self.edit(take), folder)
        path.write_bytes(self.afterwards(path.read_bytes()))
        return path

    def of(self, persona, folder, seed=1):
        return self.write(_filmed(persona, self.fps, seed), folder)


@lru_cache(maxsize=3)
def _filmed(persona, fps, seed):
    return Take.synthetic(persona, fps=float(fps), seed=seed)


def stored(name="clip.mp4", **how):
    return Variant(Recorder(name, **how))


def at_rate(fps):
    return Variant(Recorder(fps=fps), fps=fps)


def with_channels(*gains, **how):
    return Variant(Recorder(**how), lambda take: take.sounding(np.outer(gains, take.sound)))


def displayed(degrees, mirror=False, upend=False):
    """Stored so that a player, turning and flipping as it is told, shows the picture as it was."""

    def lens(picture, _):
        flipped = picture[:: -1 if upend else 1, :: -1 if mirror else 1]
        return np.rot90(flipped, -degrees // 90).copy()

    return stored("phone.mov", lens=lens, display=(degrees, mirror, upend))


def unevenly(take):
    """From 60 frames a second to between 15 and 60."""
    frames = np.cumsum(np.random.default_rng(0).integers(1, 5, len(take.times))) - 1
    return take.keeping(frames[frames < len(take.times)])


def cover(attached):
    def add(file):
        stream = file.add_stream("mjpeg", 1, width=640, height=640, pix_fmt="yuvj420p")
        stream.disposition = av.stream.Disposition.attached_pic if attached else 0
        art = av.VideoFrame.from_ndarray(np.zeros((640, 640, 3), np.uint8), "rgb24")
        return stream.encode(art) + stream.encode()

    return add


def other_sound(file):
    stream = file.add_stream("ac3", 48_000, layout="mono")
    silence = av.AudioFrame.from_ndarray(np.zeros((1, 48_000), np.float32), "fltp", "mono")
    silence.sample_rate, silence.pts = 48_000, 0
    return stream.encode(silence) + stream.encode()


def shrinking(picture, time):
    return picture if 2 <= time < 4 else cv2.resize(picture, None, fx=2, fy=2)


BROWSER = Recorder(
    "recording.webm",
    muxing={"live": "1"},
    video="libvpx",
    audio="libopus",
    fps=1000,
    tick=Fraction(1, 1000),
    rate=48_000,
)
FRAME = Fraction(1, 25)
CLEAN = stored()
VARIANTS = {
    "browser": Variant(BROWSER, fps=30),
    "fragmented": stored(muxing={"movflags": "empty_moov+delay_moov", "frag_duration": "500000"}),
    "mov": stored("clip.mov", audio="pcm_s16le", rate=48_000),
    "mkv": stored("clip.mkv", video="libvpx-vp9", audio="flac"),
    "avi": stored("clip.avi", video="mpeg4", audio="libmp3lame", tick=FRAME, rate=44_100),
    "avi with reordered frames": stored("clip.avi", audio="pcm_s16le", tick=FRAME),
    "mpeg-ts": stored("clip.ts", clock=4000),
    "mpeg-ts whose clock wraps": stored("clip.ts", clock=2**33 / 90_000 - 3),
    "mpeg": stored("clip.mpg", video="mpeg2video", audio="mp2", tick=FRAME, rate=48_000),
    "misnamed": stored("Zoë à l’école 100%d.JPG", format="mp4"),
    "turned left": displayed(90),
    "turned right": displayed(-90),
    "upside down": displayed(180),
    "mirrored by metadata": displayed(0, mirror=True),
    "turned and mirrored by metadata": displayed(90, mirror=True),
    "flipped by metadata": displayed(0, upend=True),
    "mirrored": stored(lens=lambda picture, _: cv2.flip(picture, 1)),
    "wide pixels": stored(lens=resized(240, 240), pixel_aspect=Fraction(4, 3)),
    "narrow pixels": stored(lens=resized(480, 240), pixel_aspect=Fraction(2, 3)),
    "odd size": stored("clip.webm", video="libvpx", audio="libopus", lens=in_a_room(333, 251)),
    "full range": stored(colour={"color_range": 2, "colorspace": 1}),
    "hlg": Variant(high_dynamic_range(HLG)),
    "pq": Variant(high_dynamic_range(PQ)),
    "4k": stored(lens=in_a_room(3840, 2160, scale=6)),
    "size changes": Variant(replace(BROWSER, lens=shrinking)),
    "wide room": stored(lens=in_a_room(1920, 1080, 1.2, at=(0.3, 0.6))),
    "variable rate": Variant(Recorder(fps=30), unevenly, fps=60),
    **{f"{float(fps):.4g} fps": at_rate(fps) for fps in (15, 24, NTSC, 60)},
    "late picture": stored("clip.mkv", starts=(0.8, 0)),
    "late sound": stored(starts=(0, 0.8)),
    **{f"{rate} Hz": stored(rate=rate) for rate in (8000, 22_050, 44_100, 48_000)},
    "left channel": with_channels(1, 0),
    "right channel": with_channels(0, 1),
    "opposite phase": with_channels(1, -1),
    "surround": with_channels(0, 0, 1, 0, 0, 0, layout="5.1"),
    "quiet": with_channels(0.005),
    "undecodable track": Variant(
        Recorder("clip.mkv", before=other_sound),
        afterwards=lambda content: content.replace(b"A_AC3", b"A_NEW"),
    ),
    "cover art": stored(before=cover(attached=True)),
    "cover art as a track": stored("clip.mkv", before=cover(attached=False)),
}
