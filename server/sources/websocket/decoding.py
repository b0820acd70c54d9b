"""Decodes what a media socket brought, in its call's own thread."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

import av
import numpy as np

from server.sources.base import Decoded, Frame
from server.sources.limits import DECODING_CORES, Allowance, TooMuch, charged_to
from server.sources.pictures import PictureDecoder, has_picture, is_key_frame
from server.sources.websocket.wire import Format
from streaming.media.frames import Media

# A few bytes can ask for a pass over the whole picture, and a decoder cannot be stopped midway.
MAX_PARTS = 256
RECENT_SECONDS = 1.0

# JPEG's frames and scans, and H.264's NAL units.
_PARTS = {"jpeg": re.compile(rb"\xff[\xc0-\xc3\xf7\xda]"), "h264": re.compile(rb"\0\0\x01")}


@dataclass(frozen=True)
class SocketFrame(Frame):
    number: int  # among those of its kind, so that a step shows what the server dropped
    follows_excess: bool = False  # it had to wait, because too much came before it


class Decoder:
    """Decodes both tracks of one socket, within its share of the CPU."""

    def __init__(self, stated: Format, ask_for_key_frame: Callable[[], object]) -> None:
        self._stated = stated
        self._ask_for_key_frame = ask_for_key_frame
        self._pictures = PictureDecoder(stated.codec)
        self._cpu = Allowance(DECODING_CORES["video"])
        self._held = b""
        self._without_picture = 0  # messages so far, which are no step in the pictures' numbers
        self._lacking_until = -float("inf")

    def decode(self, frame: SocketFrame) -> Decoded:
        is_refused = frame.follows_excess
        try:
            media = self._sound(frame) if frame.kind == "audio" else self._picture(frame)
        except TooMuch:
            media = []
            is_refused = True
        if frame.kind == "video":
            self._lacking_until = -float("inf") if media else frame.time + RECENT_SECONDS
        return Decoded(media, is_refused, frame.time < self._lacking_until)

    def _sound(self, frame: SocketFrame) -> list[Media]:
        sound = av.AudioFrame.from_ndarray(np.frombuffer(frame.data, "<i2")[None], "s16", "mono")
        sound.sample_rate = self._stated.sample_rate
        return [Media(frame.time, sound)]

    def _picture(self, frame: SocketFrame) -> list[Media]:
        codec = self._stated.codec
        with charged_to(self._cpu):
            if self._held:
                frame = replace(frame, data=self._held + frame.data)
                self._held = b""
            if len(_PARTS[self._stated.video].split(frame.data, MAX_PARTS + 1)) > MAX_PARTS + 1:
                raise TooMuch
            if not has_picture(codec, frame.data):
                self._held = frame.data  # FFmpeg would take it for a damaged picture
                self._without_picture += 1
                return []
            is_key = is_key_frame(codec, frame.data)
            number = frame.number - self._without_picture
            return self._pictures.decode(frame, number, is_key, self._ask_for_key_frame)
