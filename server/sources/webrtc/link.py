"""The server's end of one peer connection."""

import asyncio
import logging
import time
from collections.abc import Sequence

from aiortc import RTCConfiguration, RTCIceServer, RTCPeerConnection, RTCSessionDescription

from common.errors import MienError
from server.sources.webrtc import gathering, internals
from server.sources.webrtc.limits import Meter
from server.sources.webrtc.ports import ANY_PORT, MediaPorts
from server.sources.webrtc.sdp import bad_offer

CONNECT_SECONDS = 15
# Whoever leaves sooner than this has changed their mind, and has not failed to connect.
FAIR_TRY_SECONDS = 5

log = logging.getLogger(__name__)


def new_connection(ice_servers: Sequence[RTCIceServer] = ()) -> RTCPeerConnection:
    """Without an explicit list, aiortc would contact a public STUN server."""
    return RTCPeerConnection(RTCConfiguration(iceServers=list(ice_servers)))


class Link:
    def __init__(self, ports: MediaPorts = ANY_PORT, session_id: str = "") -> None:
        self._ports, self._session_id = ports, session_id
        self._connection = new_connection()
        self._meter = Meter()
        self._trying_since: float | None = None
        self._ended = asyncio.Event()
        self._connection.on("connectionstatechange", self._note_state)

    def hang_up(self) -> None:
        self._ended.set()

    async def until_gone(self) -> None:
        """Returns on a hang-up, or a connection that fails or never comes."""
        if not await self._ends_within(CONNECT_SECONDS) and self._is_connected():
            await self._ended.wait()

    async def close(self) -> None:
        if self._trying_since and time.monotonic() - self._trying_since > FAIR_TRY_SECONDS:
            cause = gathering.why_unconnected(self._connection)
            log.warning("Media of session %s did not connect: %s", self._session_id, cause)
        await self._connection.close()

    async def _negotiate(self, offer: str) -> str:
        try:
            await self._connection.setRemoteDescription(RTCSessionDescription(offer, "offer"))
            gathering.confine(self._connection, self._ports)
            await self._connection.setLocalDescription(await self._connection.createAnswer())
        except MienError as error:
            log.warning("Media of session %s was refused: %s", self._session_id, error)
            raise
        except Exception as error:  # aiortc has no one error for an offer that it cannot use
            raise bad_offer(f"cannot be used ({str(error) or 'it is incomplete'})") from error
        internals.limit(self._connection, self._meter)
        self._trying_since = time.monotonic()
        return self._connection.localDescription.sdp

    async def _ends_within(self, seconds: float) -> bool:
        try:
            return await asyncio.wait_for(self._ended.wait(), seconds)
        except TimeoutError:
            return False

    def _is_connected(self) -> bool:
        return self._connection.connectionState == "connected"

    def _note_state(self) -> None:
        if self._is_connected():
            self._trying_since = None
        elif self._connection.connectionState in ("failed", "closed"):
            self.hang_up()
