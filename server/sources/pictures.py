"""Decodes a caller's pictures, within the limits, and never shows one that is smeared."""

import re
from collections.abc import Callable
from contextlib import suppress

import av
from av.sidedata.encparams import VideoEncParams

from server.sources.base import Frame
from server.sources.limits import MAX_PIXELS, TooMuch
from streaming.media.frames import Media

ASK_EVERY_SECONDS = 1.0
MICROSECONDS = 1_000_000
# Reading a quantiser takes a millisecond, and it matters only where the bits are few.
SMALL_PICTURE_BYTES = 2500
MAX_HELD_BYTES = 4096  # of H.264's parameter sets, which may come in messages of their own

# Other formats take up to four times the memory, and H.264 keeps up to 16 pictures. JPEG keeps one.
_FORMATS_OF_VIDEO = ("yuv420p", "yuvj420p")
_SLICE = re.compile(rb"\0\0\x01[\x01\x21\x41\x61\x25\x45\x65]")
_KEY_SLICE = re.compile(rb"\0\0\x01[\x25\x45\x65]")


def has_picture(codec: str, data: bytes) -> bool:
    """False for a message that holds only H.264's parameter sets."""
    return codec != "h264" or len(data) > MAX_HELD_BYTES or bool(_SLICE.search(data))


def is_key_frame(codec: str, data: bytes) -> bool:
    if codec == "h264":
        return bool(_KEY_SLICE.search(data))
    return codec == "mjpeg" or not data[0] & 1


class PictureDecoder:
    """Decodes one track. `codec` is FFmpeg's name: vp8, h264 or mjpeg."""

    def __init__(self, codec: str) -> None:
        # FFmpeg's own decoders look at the size first. libvpx, which aiortc takes, does not.
        context = av.CodecContext.create(codec, "r")
        assert isinstance(context, av.VideoCodecContext)
        context.options = {"max_pixels": str(MAX_PIXELS)}
        if codec == "h264":
            context.options["export_side_data"] = "venc_params"
        context.thread_count = 1
        self._context = context
        self._takes_any_format = codec == "mjpeg"
        self._expected: int | None = None
        self._is_too_large = False
        self._asked = -float("inf")

    def decode(
        self, frame: Frame, number: int, is_key: bool, ask_for_key_frame: Callable[[], object]
    ) -> list[Media]:
        """Gives nothing for a frame that is damaged, or builds on one that is missing.

        `number` is one more than that of the frame before, unless some were lost.
        """
        if number == self._expected or is_key:
            frames = self._frames(frame)
            if frames is not None:
                self._expected = number + 1
                size = len(frame.data) // max(1, len(frames))
                return [_media(x, size) for x in frames]
        self._expected = None
        if self._is_too_large:  # a smaller picture will begin with a key frame unasked
            raise TooMuch
        if abs(frame.time - self._asked) >= ASK_EVERY_SECONDS:
            self._asked = frame.time
            ask_for_key_frame()
        return []

    def _frames(self, frame: Frame) -> list[av.VideoFrame] | None:
        packet = av.Packet(frame.data)
        packet.pts = round(frame.time * MICROSECONDS)  # H.264 may give a picture later
        try:
            frames = self._context.decode(packet)
        except av.FFmpegError as error:
            # The VP8 decoder forgets the size that it refused, and H.264's has no error for it.
            pixels = self._context.width * self._context.height
            self._is_too_large = isinstance(error, av.ArgumentError) or pixels > MAX_PIXELS
            return None
        self._is_too_large = not self._takes_any_format and any(
            x.format.name not in _FORMATS_OF_VIDEO for x in frames
        )
        return None if self._is_too_large or any(x.is_corrupt for x in frames) else frames


def _media(picture: av.VideoFrame, size: int) -> Media:
    quantiser = _coarsest_quantiser(picture) if size < SMALL_PICTURE_BYTES else None
    time = (picture.pts or 0) / MICROSECONDS
    return Media(time, picture, encoded_bytes=size, quantiser=quantiser)


def _coarsest_quantiser(picture: av.VideoFrame) -> int | None:
    if isinstance(encoding := picture.side_data.get("VIDEO_ENC_PARAMS"), VideoEncParams):
        with suppress(RuntimeError):  # an interlaced or cropped picture has blocks beyond its edge
            return int(encoding.qp_map().max())
    return None
