"""The interface between a call and the way that its media arrives."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from server.sources.relay import Relay
from streaming.media.alignment import Kind
from streaming.media.frames import Media


@dataclass(frozen=True)
class Frame:
    """A picture or a piece of sound as it arrived. It stays encoded, and small, while it waits."""

    time: float  # seconds since the first frame, on one clock for sound and picture
    kind: Kind
    data: bytes


@dataclass(frozen=True)
class EncodedFrame(Frame):
    """A frame with all that a recording must know of it."""

    codec: str  # FFmpeg's name: opus, pcm_s16le (in one channel), vp8, h264 or mjpeg
    number: int  # one more than that of its track's frame before, unless some were lost
    # Of its connection's sound, which may begin later.
    sound_codec: str = "opus"
    sample_rate: int = 48_000


@dataclass(frozen=True)
class Decoded:
    """What one frame gave. A damaged frame gives no media."""

    media: Sequence[Media] = ()
    refused: bool = False  # the caller sent more than the limits allow
    lacks_pictures: bool = False  # video arrives, but too damaged to give a picture


SourceFrame = TypeVar("SourceFrame", bound=Frame)


class Source(ABC, Generic[SourceFrame]):
    """One connection of a caller. Only `decode` runs outside the event loop."""

    relays: Sequence[Relay] = ()  # the tracks that viewers may watch

    @abstractmethod
    async def receive(self, deliver: Callable[[SourceFrame], None]) -> None:
        """Delivers each frame, and returns when the caller has gone.

        It is cancelled when the server ends the call, or when no frame has come for too long.
        """

    @abstractmethod
    def decode(self, frame: SourceFrame) -> Decoded:
        """Runs in the call's own thread, in the order of delivery. Under load it misses frames."""

    @abstractmethod
    def encoded(self, frame: SourceFrame) -> EncodedFrame:
        """The same frame, for a recording."""

    @abstractmethod
    async def close(self) -> None:
        """Frees the connection, after `receive` has ended."""
