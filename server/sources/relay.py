"""Passes a track on to its viewers without decoding it: the same bytes, for almost no CPU."""

import asyncio
import time
from collections.abc import Callable
from typing import Any

import av

from streaming.media.alignment import Kind

WAITING_FRAMES = 60
KEY_FRAME_SECONDS = 1.0  # each one costs the scored stream some of its quality


class Subscriber:
    """One viewer's copy of a track. If it falls behind, it skips to the next key frame."""

    def __init__(self) -> None:
        self.packets: asyncio.Queue[av.Packet[Any]] = asyncio.Queue(WAITING_FRAMES)
        self.wants_key_frame = False
        self._has_gap = True

    def offer(self, packet: "av.Packet[Any]", is_key_frame: bool) -> None:
        self._has_gap = self.packets.full() or (self._has_gap and not is_key_frame)
        self.wants_key_frame = not is_key_frame and (self.wants_key_frame or self._has_gap)
        if not self._has_gap:
            self.packets.put_nowait(packet)

    def ask_for_key_frame(self) -> None:
        self.wants_key_frame = True


class Relay:
    """One encoded track, and those who receive it."""

    def __init__(self, kind: Kind) -> None:
        self.kind = kind
        self.mime_type: str | None = None  # such as video/H264: the sender sets it
        self.subscribers: set[Subscriber] = set()
        self.created = time.monotonic()
        self._key_frame_due = 0.0

    def forward(
        self, packet: "av.Packet[Any]", is_key_frame: bool, ask_for_key_frame: Callable[[], None]
    ) -> None:
        """The packet needs its `pts` and `time_base`. All sound counts as key frames."""
        for subscriber in self.subscribers:
            subscriber.offer(packet, is_key_frame)
        is_wanted = any(subscriber.wants_key_frame for subscriber in self.subscribers)
        if is_wanted and time.monotonic() >= self._key_frame_due:
            self._key_frame_due = time.monotonic() + KEY_FRAME_SECONDS
            ask_for_key_frame()
