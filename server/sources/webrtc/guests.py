"""The connections beside a call: someone who watches or listens, and the agent's voice."""

import time
from collections.abc import Sequence
from fractions import Fraction
from functools import partial
from typing import Any

import av
from aiortc import MediaStreamTrack, RTCRtpCodecParameters, RTCRtpReceiver, RTCRtpSender
from aiortc.codecs import is_keyframe
from aiortc.jitterbuffer import JitterFrame

from server.sources.relay import Relay, Subscriber
from server.sources.webrtc import adapter
from server.sources.webrtc.buffers import SoundBuffer
from server.sources.webrtc.connection import Connection
from server.sources.webrtc.ice import MediaPorts
from server.sources.webrtc.sdp import accept_side_offer


class RelayInput:
    """Puts a receiver's frames on a relay. It goes on from the present, so time never runs back."""

    def __init__(self, relay: Relay, receiver: RTCRtpReceiver) -> None:
        self._relay = relay
        self._ask_for_key_frame = partial(adapter.ask_for_key_frame, receiver)
        self._offset: int | None = None

    def put(self, codec: RTCRtpCodecParameters, frame: JitterFrame) -> None:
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
    """Someone who receives relays: an agent the caller's, or the caller the agent's voice."""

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
    """The agent, whose voice goes onto a relay."""

    def __init__(self, ports: MediaPorts, session_id: str, relay: Relay) -> None:
        super().__init__(ports, session_id)
        self._relay = relay

    async def answer(self, offer: str) -> str:
        transceiver = self._peer.addTransceiver("audio", "recvonly")
        transceiver.setCodecPreferences(_codecs_of(self._relay))
        voice = RelayInput(self._relay, transceiver.receiver)
        adapter.take_encoded_frames(transceiver.receiver, SoundBuffer(), voice.put)
        return await self._negotiate(accept_side_offer(offer, ["audio"], "sendonly")[0])


def _codecs_of(relay: Relay) -> list[Any]:
    sent = relay.mime_type or "audio/opus"  # the agent may not have spoken yet
    known = RTCRtpSender.getCapabilities(relay.kind).codecs
    return [codec for codec in known if codec.mimeType in (sent, "video/rtx")]
