"""Gives aioice our sockets and addresses. It has no setting for either, so this is private use."""

import asyncio
import socket
from functools import partial
from typing import Any

from aioice import Candidate, ice
from aioice.candidate import candidate_foundation, candidate_priority

from server.network_settings import with_port
from server.sources.webrtc.ports import MediaPorts

# A sender may put a whole key frame on the wire at once. Linux gives at most net.core.rmem_max.
RECEIVE_BUFFER_BYTES = 4 * 2**20


def confine(connection: Any, ports: MediaPorts) -> None:
    """Call it once the remote description is set, which makes the transports."""
    for agent in _agents(connection):
        agent.get_component_candidates = partial(_gather, agent, ports)


def why_unconnected(connection: Any) -> str:
    """For the operator. It names none of the caller's addresses."""
    agents = _agents(connection)
    pairs = [pair for agent in agents for pair in agent.get_statistics()]
    places = (with_port(x.host, x.port) for agent in agents for x in agent.local_candidates)
    if not pairs:
        return (
            f"nothing arrived at UDP {' or '.join(places)}. Either the caller's network blocks it "
            "and no TURN server helped, or ours does not let it in. Run `mien doctor`."
        )
    if not any(pair.responses_received for pair in pairs):
        return "packets arrived, but ours got no answer. Let UDP out from the media ports."
    return "packets passed both ways, but the handshake was not finished."


def _agents(connection: Any) -> list[Any]:
    return [transport._connection for transport in connection._RTCPeerConnection__iceTransports]


async def _gather(
    agent: Any, ports: MediaPorts, component: int, addresses: object
) -> list[Candidate]:
    """Stands in for aioice's own, whose choice of `addresses` it ignores."""
    sockets, loop = ports.take(), asyncio.get_running_loop()
    port = sockets[0].getsockname()[1]

    def candidate(host: str) -> Candidate:
        return Candidate(
            foundation=candidate_foundation("host", "udp", host),
            component=component,
            transport="udp",
            priority=candidate_priority(component, "host"),
            host=host,
            port=port,
            type="host",
        )

    for opened in sockets:
        opened.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, RECEIVE_BUFFER_BYTES)
        own = candidate(opened.getsockname()[0])
        _, protocol = await loop.create_datagram_endpoint(
            partial(ice.StunProtocol, agent), sock=opened
        )
        protocol.local_candidate = own
        if agent._closing:  # meanwhile, and then nobody else would free the port
            await protocol.close()
        else:
            agent._protocols.append(protocol)
    return [candidate(host) for host in ports.advertised()]
