"""The receiving end of one call: its connection, and its media on one timeline."""

import asyncio
import time
from collections.abc import Callable

import av
from aiortc import (
    MediaStreamTrack,
    RTCConfiguration,
    RTCPeerConnection,
    RTCSessionDescription,
)
from aiortc.mediastreams import MediaStreamError

from server.webrtc.internals import SenderClock
from server.webrtc.sdp import accept_offer, bad_offer, with_start_bitrate
from streaming.alignment import Kind, TrackAligner
from streaming.media import Media

# A closed tab sends no goodbye, and a dead link stays "connected" for half a minute.
SILENCE_LIMIT_SECONDS = 10.0


def new_connection() -> RTCPeerConnection:
    """Without an explicit list, aiortc would contact a public STUN server."""
    return RTCPeerConnection(RTCConfiguration(iceServers=[]))


class Peer:
    """Hands `deliver` each frame, with the monotonic time at which the call's media began."""

    def __init__(self, deliver: Callable[[Media, float], None]) -> None:
        self._deliver = deliver
        self._connection = new_connection()
        self._aligner = TrackAligner()
        self._readers: list[asyncio.Task[None]] = []
        self._began: float | None = None
        self._last_arrival = time.monotonic()
        self._ended = asyncio.Event()
        self._connection.on("connectionstatechange", self._note_state)

    async def answer(self, offer: str) -> str:
        description = RTCSessionDescription(accept_offer(offer), "offer")
        try:
            await self._connection.setRemoteDescription(description)
            await self._connection.setLocalDescription(await self._connection.createAnswer())
        except Exception as error:  # aiortc has no one error for an offer that it cannot use
            raise bad_offer(f"cannot be used ({str(error) or 'it is incomplete'})") from error

        # The first track of each kind is scored. Any other is drained, or it would fill memory.
        kinds = set()
        for receiver in self._connection.getReceivers():
            if track := receiver.track:
                clock = None if track.kind in kinds else SenderClock(receiver)
                kinds.add(track.kind)
                self._readers.append(asyncio.create_task(self._read(track, clock)))
        if not kinds >= {"audio", "video"}:
            raise bad_offer("has a track with no codec that mien can decode")
        return with_start_bitrate(self._connection.localDescription.sdp)

    def hang_up(self) -> None:
        self._ended.set()

    async def until_gone(self) -> None:
        """Returns on a hang-up, a failed connection, or too long a wait for media."""
        while (patience := self._last_arrival + SILENCE_LIMIT_SECONDS - time.monotonic()) > 0:
            try:
                await asyncio.wait_for(self._ended.wait(), patience)
            except TimeoutError:
                continue
            return

    async def close(self) -> None:
        await self._connection.close()
        for reader in self._readers:
            reader.cancel()

    def _note_state(self) -> None:
        if self._connection.connectionState in ("failed", "closed"):
            self.hang_up()

    async def _read(self, track: MediaStreamTrack, clock: SenderClock | None) -> None:
        try:
            while True:
                frame = await track.recv()
                if clock and isinstance(frame, av.AudioFrame | av.VideoFrame):
                    self._receive(frame, clock)
        except MediaStreamError:
            return

    def _receive(self, frame: av.AudioFrame | av.VideoFrame, clock: SenderClock) -> None:
        if frame.pts is None or frame.time_base is None:
            return
        self._last_arrival = time.monotonic()
        self._began = self._began or self._last_arrival
        kind: Kind = "audio" if isinstance(frame, av.AudioFrame) else "video"
        rate = frame.time_base.denominator
        placed = self._aligner.place(
            kind, frame.pts / rate, self._last_arrival - self._began, clock.start(frame.pts, rate)
        )
        self._deliver(Media(placed, frame), self._began)
