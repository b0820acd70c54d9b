"""Encodes a socket's media again, for the agents who watch it.

A browser plays neither JPEG nor PCM by WebRTC. H.264 is not passed on either: each new viewer needs
a key frame, which a bot cannot ask its meeting for. Nothing is encoded while nobody watches.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from fractions import Fraction
from typing import Any

import av
from av.video.frame import PictureType

from server.sources.limits import Allowance, TooMuch, charged_to
from server.sources.relay import Relay
from streaming.media.frames import Media, PictureConverter

CORES = 0.2  # for the picture. Beyond that it gets fewer frames, and the scoring loses none
MAX_SIDE = 640
BITS_A_SECOND = 1_000_000
VIDEO_RATE = 90_000
SOUND_RATE = 48_000
SOUND_SLACK = SOUND_RATE // 10  # the encoder holds some back, so a shorter step is no gap


class Preview:
    """`show` runs in the call's thread. `on_loop(function, *arguments)` leads back to the loop."""

    def __init__(self, on_loop: Callable[..., object]) -> None:
        self._on_loop = on_loop
        self._sound = Relay("audio")
        self._picture = Relay("video")
        self._picture.mime_type = "video/VP8"
        self.relays = [self._sound, self._picture]
        self._cpu = Allowance(CORES)
        self._converter = PictureConverter(MAX_SIDE)
        self._vp8: av.VideoCodecContext | None = None
        self._opus: av.AudioCodecContext | None = None
        self._wants_key_frame = False
        self._last_picture = -1  # its pts
        self._next_sound = 0

    def show(self, media: Media) -> None:
        frame = media.frame
        if isinstance(frame, av.AudioFrame):
            relay = self._sound
            packets = self._encode_sound(frame, media.time)
        else:
            relay = self._picture
            packets = self._encode_picture(frame, media.time)
        if relay.subscribers:
            with suppress(TooMuch):
                for packet in packets:
                    is_key_frame = relay is self._sound or packet.is_keyframe
                    self._on_loop(relay.forward, packet, is_key_frame, self._ask_for_key_frame)

    def _ask_for_key_frame(self) -> None:
        self._wants_key_frame = True

    def _encode_picture(self, frame: av.VideoFrame, time: float) -> Iterator["av.Packet[Any]"]:
        if (pts := round(time * VIDEO_RATE)) <= self._last_picture:
            return
        with charged_to(self._cpu):
            small = av.VideoFrame.from_ndarray(self._converter.convert(frame, 1.0), "rgb24")
            small = small.reformat(format="yuv420p", threads=1)
            small.pts = self._last_picture = pts
            if self._wants_key_frame:
                self._wants_key_frame = False
                small.pict_type = PictureType.I
            size = small.width, small.height
            if not self._vp8 or (self._vp8.width, self._vp8.height) != size:
                self._vp8 = _vp8_encoder(*size)
            yield from self._vp8.encode(small)

    def _encode_sound(self, frame: av.AudioFrame, time: float) -> Iterator["av.Packet[Any]"]:
        self._opus = self._opus or _opus_encoder()
        self._next_sound = max(self._next_sound, round(time * SOUND_RATE) - SOUND_SLACK)
        for packet in self._opus.encode(frame):
            packet.pts = self._next_sound
            packet.time_base = Fraction(1, SOUND_RATE)
            self._next_sound += self._opus.frame_size
            yield packet


def _vp8_encoder(width: int, height: int) -> av.VideoCodecContext:
    encoder = av.CodecContext.create("libvpx", "w")
    assert isinstance(encoder, av.VideoCodecContext)
    encoder.width = width
    encoder.height = height
    encoder.pix_fmt = "yuv420p"
    encoder.time_base = Fraction(1, VIDEO_RATE)
    encoder.framerate = Fraction(25)
    encoder.bit_rate = BITS_A_SECOND
    encoder.thread_count = 1
    encoder.options = {"deadline": "realtime", "cpu-used": "-12", "lag-in-frames": "0"}
    return encoder


def _opus_encoder() -> av.AudioCodecContext:
    encoder = av.CodecContext.create("libopus", "w")
    assert isinstance(encoder, av.AudioCodecContext)
    encoder.sample_rate = SOUND_RATE
    encoder.layout = "mono"
    encoder.format = "s16"
    return encoder
