"""The receiving end of one call: its connection, and its media on one timeline."""

import time
from collections.abc import Callable
from functools import partial
from typing import get_args

from aiortc import RTCRtpCodecParameters, RTCRtpReceiver

from server.sources.webrtc import internals
from server.sources.webrtc.buffers import NumberedFrame, PictureBuffer
from server.sources.webrtc.decoding import Encoded
from server.sources.webrtc.limits import Meter
from server.sources.webrtc.link import Link
from server.sources.webrtc.ports import ANY_PORT, MediaPorts
from server.sources.webrtc.relay import Relay
from server.sources.webrtc.sdp import accept_offer, bad_offer, with_start_bitrate
from streaming.media.alignment import Kind, TrackAligner

# A closed tab sends no goodbye, and a dead link stays "connected" for half a minute.
SILENCE_LIMIT_SECONDS = 10.0
RECENT_SECONDS = 1.0


class PictureWatch:
    """Tells a camera that is off from one whose pictures are lost, or refused as too much."""

    def __init__(self, buffer: PictureBuffer, meter: Meter) -> None:
        self._buffer = buffer
        self._meter = meter
        self._refusals = 0
        self._awaits_picture = False  # since a refusal
        self._last_picture = -float("inf")

    def note_frame(self, kind: Kind, now: float) -> tuple[bool, bool]:
        """Gives its `follows_excess` and `lacks_pictures`."""
        refusals = self._meter.dropped + self._buffer.overflows
        was_refused = refusals > self._refusals
        self._refusals = refusals
        self._awaits_picture = kind != "video" and (self._awaits_picture or was_refused)
        if kind == "video":
            self._last_picture = now
        lacks_pictures = self._last_picture < now - RECENT_SECONDS < self._buffer.last_arrival
        return was_refused or (self._awaits_picture and lacks_pictures), lacks_pictures


class Peer(Link):
    """Hands `deliver` each frame, with the monotonic time at which the call's media began."""

    def __init__(
        self,
        deliver: Callable[[Encoded, float], None],
        ports: MediaPorts = ANY_PORT,
        session_id: str = "",
    ) -> None:
        super().__init__(ports, session_id)
        self.relays = {kind: Relay(kind) for kind in get_args(Kind)}
        self._deliver = deliver
        self._aligner = TrackAligner()
        self._began: float | None = None
        self._last_arrival = time.monotonic()

    async def answer(self, offer: str) -> str:
        answer = await self._negotiate(accept_offer(offer))
        receivers = {x.track.kind: x for x in self._connection.getReceivers() if x.track}
        if receivers.keys() != self.relays.keys():
            raise bad_offer("has a track with no codec that mien can decode")
        for kind in self.relays:
            self._listen_to(kind, receivers[kind])
        self._watch = PictureWatch(internals.picture_buffer(receivers["video"]), self._meter)
        return with_start_bitrate(answer)

    def is_sending(self) -> bool:
        return bool(self._began and self.relays["video"].codec) and not self._ended.is_set()

    async def until_gone(self) -> None:
        """Returns on a hang-up, a failed connection, or too long a wait for media."""
        while (patience := self._last_arrival + SILENCE_LIMIT_SECONDS - time.monotonic()) > 0:
            if await self._ends_within(patience):
                return

    def _listen_to(self, kind: Kind, receiver: RTCRtpReceiver) -> None:
        clock = internals.SenderClock(receiver)
        ask = partial(internals.note_picture_loss, receiver)

        def receive(codec: RTCRtpCodecParameters, frame: NumberedFrame) -> None:
            self._last_arrival = time.monotonic()
            self._began = self._began or frame.arrived
            placed = self._aligner.place(
                kind,
                frame.timestamp / codec.clockRate,
                frame.arrived - self._began,
                clock.start(frame.timestamp, codec.clockRate),
            )
            faults = self._watch.note_frame(kind, self._last_arrival)
            encoded = Encoded(placed, kind, codec, frame.data, frame.number, ask, *faults)
            self._deliver(encoded, self._began)

        self.relays[kind].listen_to(receiver, receive)
