"""The connections beside a call: someone who watches or listens, and the agent's own media."""

import time
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial
from typing import Any

import av
from aiortc import MediaStreamTrack, RTCRtpCodecParameters, RTCRtpReceiver, RTCRtpSender
from aiortc.codecs import is_keyframe
from aiortc.jitterbuffer import JitterFrame

from server.sources.base import EncodedFrame
from server.sources.relay import Relay, Subscriber
from server.sources.webrtc import adapter
from server.sources.webrtc.buffers import NumberedFrame, PictureBuffer, SoundBuffer
from server.sources.webrtc.connection import Connection
from server.sources.webrtc.ice import MediaPorts
from server.sources.webrtc.sdp import accept_side_offer

# The caller may connect before the agent does, so the codecs are fixed. Every browser has these.
_OF_THE_AGENT = {"audio": "audio/opus", "video": "video/VP8"}


class RelayInput:
    """Puts a receiver's frames on a relay. It goes on from the present, so time never runs back."""

    def __init__(self, relay: Relay, receiver: RTCRtpReceiver) -> None:
        self._relay = relay
        self._ask_for_key_frame = partial(adapter.ask_for_key_frame, receiver)
        self._offset: int | None = None

    def put(self, codec: RTCRtpCodecParameters, frame: JitterFrame) -> float:
        """Gives the frame's time, in seconds since the relay was made."""
        relay = self._relay
        relay.mime_type = codec.mimeType
        if self._offset is None:
            now = round((time.monotonic() - relay.created) * codec.clockRate)
            self._offset = now - frame.timestamp
        if relay.subscribers:
            packet = av.Packet(frame.data)
            packet.pts = frame.timestamp + self._offset
            packet.time_base = Fraction(1, codec.clockRate)
            is_key_frame = relay.kind == "audio" or is_keyframe(codec, frame.data)
            relay.forward(packet, is_key_frame, self._ask_for_key_frame)
        return (frame.timestamp + self._offset) / codec.clockRate


class RelayTrack(MediaStreamTrack):
    """A relay's packets, as a track that aiortc can send."""

    def __init__(self, relay: Relay) -> None:
        super().__init__()
        self.kind = relay.kind
        self.subscriber = Subscriber()
        self._relay = relay

    async def recv(self) -> "av.Packet[Any]":
        self._relay.subscribers.add(self.subscriber)  # only now is there a connection to send on
        return await self.subscriber.packets.get()

    def stop(self) -> None:
        super().stop()
        self._relay.subscribers.discard(self.subscriber)


class Viewer(Connection):
    """Someone who receives relays: an agent the caller's, or the caller the agent's."""

    def __init__(self, ports: MediaPorts, session_id: str, relays: Sequence[Relay]) -> None:
        super().__init__(ports, session_id)
        self._relays = {str(relay.kind): relay for relay in relays}
        self._tracks: list[RelayTrack] = []

    async def answer(self, offer: str) -> str:
        offer, kinds = accept_side_offer(offer, self._relays, "recvonly")
        for kind in kinds:
            relay = self._relays[kind]
            self._tracks.append(track := RelayTrack(relay))
            transceiver = self._peer.addTransceiver(track, "sendonly")
            transceiver.setCodecPreferences(_codecs_of(relay))
            adapter.on_key_frame_request(transceiver.sender, track.subscriber.ask_for_key_frame)
        return await self._negotiate(offer)

    async def close(self) -> None:
        await super().close()
        for track in self._tracks:
            track.stop()


class Speaker(Connection):
    """The agent, whose voice and picture go onto relays and to `record`. Neither is scored."""

    def __init__(
        self,
        ports: MediaPorts,
        session_id: str,
        relays: Sequence[Relay],
        record: Callable[[EncodedFrame], None],
    ) -> None:
        super().__init__(ports, session_id)
        self._relays = {str(relay.kind): relay for relay in relays}
        self._record = record

    async def answer(self, offer: str) -> str:
        offer, kinds = accept_side_offer(offer, self._relays, "sendonly")
        for kind in kinds:
            transceiver = self._peer.addTransceiver(kind, "recvonly")
            transceiver.setCodecPreferences(_codecs_of(self._relays[kind]))
            self._listen(transceiver.receiver, self._relays[kind])
        return await self._negotiate(offer)

    def _listen(self, receiver: RTCRtpReceiver, relay: Relay) -> None:
        viewers = RelayInput(relay, receiver)
        expected = None

        def take(codec: RTCRtpCodecParameters, frame: NumberedFrame) -> None:
            nonlocal expected
            # No decoder here would notice a loss, and a recording needs a key frame after it.
            if relay.kind == "video" and expected not in (None, frame.number):
                adapter.ask_for_key_frame(receiver)
            expected = frame.number + 1
            at = viewers.put(codec, frame)
            self._record(EncodedFrame(at, relay.kind, frame.data, codec.name.lower(), frame.number))

        pictures = partial(PictureBuffer, partial(adapter.is_vp8, receiver))
        adapter.take_encoded_frames(
            receiver, SoundBuffer() if relay.kind == "audio" else pictures(), take
        )


def _codecs_of(relay: Relay) -> list[Any]:
    sent = relay.mime_type or _OF_THE_AGENT[relay.kind]
    known = RTCRtpSender.getCapabilities(relay.kind).codecs
    return [codec for codec in known if codec.mimeType in (sent, "video/rtx")]
