"""A caller who publishes by WebRTC."""

import logging
import time
from collections.abc import Callable
from functools import partial

from aiortc import RTCRtpCodecParameters, RTCRtpReceiver

from server.sources.base import Decoded, EncodedFrame, Source
from server.sources.limits import TooMuch
from server.sources.relay import Relay
from server.sources.webrtc import adapter
from server.sources.webrtc.buffers import NumberedFrame, PictureBuffer, SoundBuffer
from server.sources.webrtc.connection import Connection
from server.sources.webrtc.decoding import Decoder, RtpFrame
from server.sources.webrtc.guests import RelayInput
from server.sources.webrtc.ice import MediaPorts
from server.sources.webrtc.limits import Meter
from server.sources.webrtc.sdp import (
    accept_offer,
    bad_offer,
    with_higher_profiles_last,
    with_start_bitrate,
)
from streaming.media.alignment import Kind, TrackAligner

RECENT_SECONDS = 1.0

log = logging.getLogger(__name__)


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


class WebRtcSource(Connection, Source[RtpFrame]):
    """Puts the caller's two tracks on one timeline. Media can flow once it has answered."""

    def __init__(self, ports: MediaPorts, session_id: str) -> None:
        super().__init__(ports, session_id)
        self.relays = [Relay("audio"), Relay("video")]
        self._deliver: Callable[[RtpFrame], None] | None = None
        self._decoder = Decoder()
        self._aligner = TrackAligner()
        self._began: float | None = None

    async def answer(self, offer: str) -> str:
        answer = await self._negotiate(accept_offer(offer))
        receivers = {x.track.kind: x for x in self._peer.getReceivers() if x.track}
        if receivers.keys() != {"audio", "video"}:
            raise bad_offer("has a track with no codec that mien can decode")
        pictures = PictureBuffer(partial(adapter.is_vp8, receivers["video"]))
        watch = PictureWatch(pictures, self._meter)
        for relay, buffer in zip(self.relays, (SoundBuffer(), pictures), strict=True):
            self._listen(receivers[relay.kind], buffer, relay, watch)
        return with_start_bitrate(with_higher_profiles_last(answer))

    async def receive(self, deliver: Callable[[RtpFrame], None]) -> None:
        self._deliver = deliver
        await self._ended.wait()

    def decode(self, frame: RtpFrame) -> Decoded:
        try:
            return Decoded(self._decoder.decode(frame), frame.follows_excess, frame.lacks_pictures)
        except TooMuch:
            return Decoded(refused=True, lacks_pictures=frame.lacks_pictures)

    def encoded(self, frame: RtpFrame) -> EncodedFrame:
        codec = frame.codec.name.lower()
        return EncodedFrame(frame.time, frame.kind, frame.data, codec, frame.number)

    def _listen(
        self, receiver: RTCRtpReceiver, buffer: object, relay: Relay, watch: PictureWatch
    ) -> None:
        kind = relay.kind
        clock = adapter.SenderClock(receiver)
        viewers = RelayInput(relay, receiver)
        ask = partial(adapter.note_picture_loss, receiver)

        def take(codec: RTCRtpCodecParameters, frame: NumberedFrame) -> None:
            if not relay.mime_type:
                log.debug("Session %s receives %s", self._session_id, codec.mimeType)
            self._began = self._began or frame.arrived
            placed = self._aligner.place(
                kind,
                frame.timestamp / codec.clockRate,
                frame.arrived - self._began,
                clock.start(frame.timestamp, codec.clockRate),
            )
            faults = watch.note_frame(kind, time.monotonic())
            if self._deliver:
                self._deliver(RtpFrame(placed, kind, frame.data, codec, frame.number, ask, *faults))
            viewers.put(codec, frame)

        adapter.take_encoded_frames(receiver, buffer, take)
