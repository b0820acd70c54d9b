"""The connections beside a call: someone who watches or listens, and the agent's voice."""

from collections.abc import Sequence

from aiortc import RTCRtpSender

from server.sources.webrtc import internals
from server.sources.webrtc.link import Link
from server.sources.webrtc.ports import ANY_PORT, MediaPorts
from server.sources.webrtc.relay import Outlet, Relay
from server.sources.webrtc.sdp import accept_side_offer


class Audience(Link):
    def __init__(
        self, relays: Sequence[Relay], ports: MediaPorts = ANY_PORT, session_id: str = ""
    ) -> None:
        super().__init__(ports, session_id)
        self._relays = {str(relay.kind): relay for relay in relays}
        self._outlets: list[Outlet] = []

    async def answer(self, offer: str) -> str:
        offer, kinds = accept_side_offer(offer, self._relays, "recvonly")
        for relay in map(self._relays.__getitem__, kinds):
            self._outlets.append(outlet := Outlet(relay))
            transceiver = self._connection.addTransceiver(outlet, "sendonly")
            sent = relay.codec.mimeType if relay.codec else "audio/opus"
            known = RTCRtpSender.getCapabilities(relay.kind).codecs
            transceiver.setCodecPreferences([x for x in known if x.mimeType in (sent, "video/rtx")])
            internals.on_key_frame_request(transceiver.sender, outlet.ask_for_key_frame)
        return await self._negotiate(offer)

    async def close(self) -> None:
        await super().close()
        for outlet in self._outlets:
            outlet.stop()


class Speaker(Link):
    def __init__(self, relay: Relay, ports: MediaPorts = ANY_PORT, session_id: str = "") -> None:
        super().__init__(ports, session_id)
        self._relay = relay

    async def answer(self, offer: str) -> str:
        transceiver = self._connection.addTransceiver("audio", "recvonly")
        known = RTCRtpSender.getCapabilities("audio").codecs
        transceiver.setCodecPreferences([x for x in known if x.mimeType == "audio/opus"])
        self._relay.listen_to(transceiver.receiver)
        return await self._negotiate(accept_side_offer(offer, ["audio"], "sendonly")[0])
