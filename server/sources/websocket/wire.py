"""The media socket's messages, and the rules for their timestamps. docs/bots.md describes them."""

import math
import re
import struct
from typing import Literal

from pydantic import BaseModel, ConfigDict

from common.errors import MienError
from streaming.media.alignment import Kind, TrackAligner

HEADER = struct.Struct("!cd")  # the kind, and the time in seconds
SAMPLE_BYTES = 2
MAX_SECONDS_APART = 3.0  # of a timestamp from the newest one, or ahead of our clock
# Coarser JPEG costs an owner score, and yet has too many bits for the pipeline's gate to notice.
MAX_JPEG_STEP = 73  # the mean step of the table for brightness, which is 72 at a quality of 40

_KINDS: dict[bytes, Kind] = {b"a": "audio", b"v": "video"}
_BEGINNINGS = {"h264": (b"\0\0\1", b"\0\0\0\1"), "jpeg": (b"\xff\xd8",)}
_JPEG_STEPS = re.compile(rb"\xff\xdb..\0(.{64})", re.DOTALL)
_NAMES = {"h264": "H.264 in Annex B form, which begins with a start code", "jpeg": "a JPEG file"}


class Format(BaseModel):
    """What the first message says besides the token."""

    model_config = ConfigDict(extra="forbid")

    video: Literal["h264", "jpeg"]
    sample_rate: Literal[8000, 16_000, 24_000, 32_000, 44_100, 48_000] = 16_000

    @property
    def codec(self) -> str:
        """FFmpeg's name for `video`."""
        return "mjpeg" if self.video == "jpeg" else self.video


def unpack(message: bytes, stated: Format) -> tuple[Kind, float, bytes]:
    """The kind, the timestamp and the media of one binary message."""
    if len(message) <= HEADER.size or message[:1] not in _KINDS:
        raise MienError(
            "bad_media",
            "Each message must be binary: the letter v or a, the time as a big-endian double, and "
            "then the picture or the sound.",
        )
    letter, timestamp = HEADER.unpack_from(message)
    kind = _KINDS[letter]
    data = message[HEADER.size :]
    if kind == "video" and not data.startswith(_BEGINNINGS[stated.video]):
        raise MienError("bad_media", f"Each picture must be {_NAMES[stated.video]}.")
    if kind == "video" and stated.video == "jpeg" and _is_coarse(data):
        raise MienError("bad_media", "Each JPEG must have a quality of 40 or more, out of 100.")
    is_whole = len(data) % SAMPLE_BYTES == 0 and len(data) <= SAMPLE_BYTES * stated.sample_rate
    if kind == "audio" and not is_whole:
        raise MienError("bad_media", "Each piece of sound must be 16-bit samples, for up to 1 s.")
    return kind, timestamp, data


def _is_coarse(jpeg: bytes) -> bool:
    steps = _JPEG_STEPS.search(jpeg)
    return steps is not None and sum(steps[1]) > 64 * MAX_JPEG_STEP


class Timeline:
    """Puts the sender's timestamps on the call's timeline, which keeps to our own clock.

    Both tracks are always moved together, so the lips stay with the voice.
    """

    def __init__(self) -> None:
        self._aligner = TrackAligner()
        self._first: tuple[float, float] | None = None  # a timestamp, and when it arrived
        self._newest = 0.0

    def place(self, timestamp: float, now: float) -> float:
        if not math.isfinite(timestamp):
            raise _bad_timestamp("is not a number")
        self._first = self._first or (timestamp, now)
        sent = timestamp - self._first[0]
        elapsed = now - self._first[1]
        if sent > elapsed + MAX_SECONDS_APART:
            raise _bad_timestamp(f"is over {MAX_SECONDS_APART:g} s ahead of real time")
        if sent < self._newest - MAX_SECONDS_APART:
            raise _bad_timestamp(f"is over {MAX_SECONDS_APART:g} s before an earlier message's")
        self._newest = max(self._newest, sent)
        # Media that comes early keeps its time. Squeezed, an owner would move like someone else.
        return self._aligner.place("video", sent, max(elapsed, sent), None)

    def seconds_ahead(self, now: float) -> float:
        return max(0.0, self._newest - (now - self._first[1])) if self._first else 0.0


def _bad_timestamp(cause: str) -> MienError:
    return MienError(
        "bad_timestamp",
        f"A timestamp {cause}. Count in seconds, on one clock for picture and sound, and send "
        "media as it happens.",
    )
