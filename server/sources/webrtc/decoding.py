"""Decodes a track, in its call's own thread, so that what waits there is still small."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import av
from aiortc import RTCRtpCodecParameters
from aiortc.codecs import get_decoder, is_keyframe
from aiortc.jitterbuffer import JitterFrame

from server.sources.base import Frame
from server.sources.webrtc.limits import DECODING_CORES, MAX_PIXELS, Allowance
from streaming.media.alignment import Kind
from streaming.media.frames import Media

ASK_EVERY_SECONDS = 1.0
MAX_UNSENT_SILENCE = 0.5  # seconds: Opus sends a packet every 0.4 s of it
MICROSECONDS = 1_000_000


@dataclass(frozen=True)
class RtpFrame(Frame):
    codec: RTCRtpCodecParameters
    number: int  # one more than that of the frame before, unless some were lost
    ask_for_key_frame: Callable[[], None]
    follows_excess: bool = False  # packets were dropped for being too many
    lacks_pictures: bool = False  # their packets arrive, but for a while none has been whole


class TooMuch(Exception):
    """The caller sends more than its limits allow."""


class Decoder:
    """Decodes both tracks of one caller, within its share of the CPU."""

    def __init__(self) -> None:
        self._tracks: dict[Kind, tuple[str, _Sound | _Pictures]] = {}
        self._cpu = {kind: Allowance(cores) for kind, cores in DECODING_CORES.items()}

    def decode(self, encoded: RtpFrame) -> list[Media]:
        """Gives nothing for a frame that is damaged, or builds on one that is missing."""
        if self._cpu[encoded.kind].is_spent():
            raise TooMuch
        before = time.thread_time()
        try:
            return self._track(encoded).decode(encoded)
        finally:
            self._cpu[encoded.kind].spend(time.thread_time() - before)

    def _track(self, encoded: RtpFrame) -> "_Sound | _Pictures":
        kind = encoded.kind
        codec = encoded.codec
        if kind not in self._tracks or self._tracks[kind][0] != codec.name:
            self._tracks[kind] = codec.name, (_Sound if kind == "audio" else _Pictures)(codec)
        return self._tracks[kind][1]


class _Sound:
    def __init__(self, codec: RTCRtpCodecParameters) -> None:
        self._decoder = get_decoder(codec)
        self._expected: int | None = None
        self._end = 0.0

    def decode(self, encoded: RtpFrame) -> list[Media]:
        try:
            frames = self._decoder.decode(JitterFrame(encoded.data, 0))
        except av.FFmpegError:
            return []
        media = []
        at = encoded.time
        for frame in frames:
            assert isinstance(frame, av.AudioFrame)
            unsent = round((at - self._end) * frame.sample_rate)
            is_silence = 0 < unsent <= MAX_UNSENT_SILENCE * frame.sample_rate
            if is_silence and encoded.number == self._expected:  # so nothing was lost
                media.append(Media(self._end, _silence(unsent, like=frame)))
            media.append(Media(at, frame))
            at += frame.samples / frame.sample_rate
            self._end = at
        self._expected = encoded.number + 1
        return media


class _Pictures:
    def __init__(self, codec: RTCRtpCodecParameters) -> None:
        # FFmpeg's own decoders look at the size first. libvpx, which aiortc takes, does not.
        context = av.CodecContext.create(codec.name.lower(), "r")
        assert isinstance(context, av.VideoCodecContext)
        context.options = {"max_pixels": str(MAX_PIXELS)}
        context.thread_count = 1
        self._context = context
        self._expected: int | None = None
        self._is_too_large = False
        self._asked = -float("inf")

    def decode(self, encoded: RtpFrame) -> list[Media]:
        if encoded.number == self._expected or is_keyframe(encoded.codec, encoded.data):
            frames = self._frames(encoded)
            if frames is not None:
                self._expected = encoded.number + 1
                size = len(encoded.data) // max(1, len(frames))
                return [Media((x.pts or 0) / MICROSECONDS, x, encoded_bytes=size) for x in frames]
        self._expected = None
        if self._is_too_large:  # a smaller picture will begin with a key frame unasked
            raise TooMuch
        if abs(encoded.time - self._asked) >= ASK_EVERY_SECONDS:
            self._asked = encoded.time
            encoded.ask_for_key_frame()
        return []

    def _frames(self, encoded: RtpFrame) -> list[av.VideoFrame] | None:
        packet = av.Packet(encoded.data)
        packet.pts = round(encoded.time * MICROSECONDS)  # H.264 may give a picture later
        try:
            frames = self._context.decode(packet)
        except av.FFmpegError as error:
            # The VP8 decoder forgets the size that it refused, and H.264's has no error for it.
            pixels = self._context.width * self._context.height
            self._is_too_large = isinstance(error, av.ArgumentError) or pixels > MAX_PIXELS
            return None
        # H.264 of a profile that was not agreed takes up to four times the memory.
        self._is_too_large = any(x.format.name not in ("yuv420p", "yuvj420p") for x in frames)
        return None if self._is_too_large or any(x.is_corrupt for x in frames) else frames


def _silence(samples: int, like: av.AudioFrame) -> av.AudioFrame:
    frame = av.AudioFrame(like.format.name, like.layout.name, samples)
    frame.sample_rate = like.sample_rate
    for plane in frame.planes:
        plane.update(bytes(plane.buffer_size))
    return frame
