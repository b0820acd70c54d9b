"""Passes a track on as it came, without decoding it: the same bytes, for almost no CPU."""

import asyncio
import time
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import Any

import av
from aiortc import MediaStreamTrack, RTCRtpCodecParameters, RTCRtpReceiver
from aiortc.codecs import is_keyframe

from server.sources.webrtc import internals
from server.sources.webrtc.buffers import NumberedFrame
from streaming.media.alignment import Kind

WAITING_FRAMES = 60
KEY_FRAME_SECONDS = 1.0  # each one costs the scored stream some of its quality


class Relay:
    def __init__(self, kind: Kind) -> None:
        self.kind = kind
        self.codec: RTCRtpCodecParameters | None = None  # known from the first frame
        self.outlets: set[Outlet] = set()
        self._created = time.monotonic()
        self._key_frame_due = 0.0

    def listen_to(
        self,
        receiver: RTCRtpReceiver,
        also: Callable[[RTCRtpCodecParameters, NumberedFrame], None] | None = None,
    ) -> None:
        """Each new source goes on from the present, so that time never runs back."""
        offset: int | None = None
        ask = partial(internals.ask_for_key_frame, receiver)

        def forward(codec: RTCRtpCodecParameters, frame: NumberedFrame) -> None:
            nonlocal offset
            if offset is None:
                now = round((time.monotonic() - self._created) * codec.clockRate)
                offset = now - frame.timestamp
            self.codec = codec
            if also:
                also(codec, frame)
            if self.outlets:
                self._forward(codec, frame.data, frame.timestamp + offset, ask)

        internals.take_encoded_frames(receiver, forward)

    def _forward(
        self, codec: RTCRtpCodecParameters, data: bytes, pts: int, ask: Callable[[], None]
    ) -> None:
        packet = av.Packet(data)
        packet.pts, packet.time_base = pts, Fraction(1, codec.clockRate)
        can_start = self.kind == "audio" or is_keyframe(codec, data)
        for outlet in self.outlets:
            outlet.offer(packet, can_start)
        if any(x.wants_key_frame for x in self.outlets) and time.monotonic() >= self._key_frame_due:
            self._key_frame_due = time.monotonic() + KEY_FRAME_SECONDS
            ask()


class Outlet(MediaStreamTrack):
    """One listener's copy. If it falls behind, it skips to the next key frame."""

    def __init__(self, relay: Relay) -> None:
        super().__init__()
        self.kind = relay.kind
        self.wants_key_frame = False
        self._relay = relay
        self._has_gap = True
        self._packets: asyncio.Queue[av.Packet[Any]] = asyncio.Queue(WAITING_FRAMES)

    def offer(self, packet: "av.Packet[Any]", can_start: bool) -> None:
        self._has_gap = self._packets.full() or (self._has_gap and not can_start)
        self.wants_key_frame = not can_start and (self.wants_key_frame or self._has_gap)
        if not self._has_gap:
            self._packets.put_nowait(packet)

    def ask_for_key_frame(self) -> None:
        self.wants_key_frame = True

    async def recv(self) -> "av.Packet[Any]":
        self._relay.outlets.add(self)  # only now is there a connection to send on
        return await self._packets.get()

    def stop(self) -> None:
        super().stop()
        self._relay.outlets.discard(self)
