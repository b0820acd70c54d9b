"""The server's end of one peer connection."""

import asyncio
import logging
import time
from collections.abc import Sequence
from contextlib import suppress

from aiortc import RTCConfiguration, RTCIceServer, RTCPeerConnection, RTCSessionDescription

from common.errors import MienError
from server.network_settings import with_port
from server.sources.webrtc import adapter
from server.sources.webrtc.ice import MediaPorts
from server.sources.webrtc.limits import Meter
from server.sources.webrtc.sdp import bad_offer

CONNECT_SECONDS = 15
# Whoever leaves sooner than this has changed their mind, and has not failed to connect.
FAIR_TRY_SECONDS = 5

log = logging.getLogger(__name__)


def new_connection(ice_servers: Sequence[RTCIceServer] = ()) -> RTCPeerConnection:
    """Without an explicit list, aiortc would contact a public STUN server."""
    return RTCPeerConnection(RTCConfiguration(iceServers=list(ice_servers)))


class Connection:
    """Answers one offer on the media ports, and limits what then arrives."""

    def __init__(self, ports: MediaPorts, session_id: str) -> None:
        self._ports = ports
        self._session_id = session_id
        self._peer = new_connection()
        self._meter = Meter()
        self._trying_since: float | None = None
        self._ended = asyncio.Event()
        self._peer.on("connectionstatechange", self._note_state)

    def hang_up(self) -> None:
        self._ended.set()

    async def until_gone(self) -> None:
        """Returns on a hang-up, or a connection that fails or never comes."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._ended.wait(), CONNECT_SECONDS)
        if self._peer.connectionState == "connected":
            await self._ended.wait()

    async def close(self) -> None:
        has_tried = self._trying_since and time.monotonic() - self._trying_since > FAIR_TRY_SECONDS
        if has_tried or self._handshake_failed():
            cause = self._why_unconnected()
            log.warning("Media of session %s did not connect: %s", self._session_id, cause)
        await self._peer.close()

    async def _negotiate(self, offer: str) -> str:
        try:
            await self._peer.setRemoteDescription(RTCSessionDescription(offer, "offer"))
            adapter.use_sockets(self._peer, self._ports.take, self._ports.advertised())
            await self._peer.setLocalDescription(await self._peer.createAnswer())
        except MienError as error:
            log.warning("Media of session %s was refused: %s", self._session_id, error)
            raise
        except Exception as error:  # aiortc has no one error for an offer that it cannot use
            raise bad_offer(f"cannot be used ({str(error) or 'it is incomplete'})") from error
        adapter.limit(self._peer, self._meter)
        self._trying_since = time.monotonic()
        return self._peer.localDescription.sdp

    def _note_state(self) -> None:
        state = self._peer.connectionState
        log.debug("%s of session %s is %s", type(self).__name__, self._session_id, state)
        if state == "connected":
            self._trying_since = None
        elif state in ("failed", "closed"):
            self.hang_up()

    def _handshake_failed(self) -> bool:
        return any(x.transport.state == "failed" for x in self._peer.getReceivers())

    def _why_unconnected(self) -> str:
        """For the operator. It names none of the caller's addresses."""
        if self._handshake_failed():
            return (
                "the DTLS handshake failed. If the client is FFmpeg 8 with GnuTLS, give it a "
                "certificate on the curve P-256."
            )
        agents = adapter.ice_agents(self._peer)
        pairs = [pair for agent in agents for pair in agent.get_statistics()]
        places = (with_port(x.host, x.port) for agent in agents for x in agent.local_candidates)
        if not pairs:
            return (
                f"nothing arrived at UDP {' or '.join(places)}. Either the caller's network blocks "
                "it and no TURN server helped, or ours does not let it in. Run `mien doctor`."
            )
        if not any(pair.responses_received for pair in pairs):
            return "packets arrived, but ours got no answer. Let UDP out from the media ports."
        return "packets passed both ways, but the handshake was not finished."
