"""Tries a TURN server as a caller would: gets a relay, and sends through it to a media port."""

import asyncio
import socket
from contextlib import ExitStack

from aioice import stun
from aioice.turn import TurnTransport, create_turn_endpoint
from aiortc.rtcicetransport import connection_kwargs

from common.errors import MienError
from server.network_settings import NetworkSettings
from server.sources.webrtc import ice
from server.sources.webrtc.ice import MediaPorts

PATIENCE_SECONDS = 4
RESEND_SECONDS = 0.25
YEAR_SECONDS = 365 * 86_400
WRONG_CREDENTIALS = 401
FORBIDDEN_PEER = 403


class _Listener(asyncio.DatagramProtocol):
    def __init__(self) -> None:
        self.is_forbidden = False
        self.closed = asyncio.Event()

    def error_received(self, exc: Exception) -> None:
        self.is_forbidden |= _code_of(exc) == FORBIDDEN_PEER

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()


async def probe(settings: NetworkSettings, url: str) -> str:
    """Says what works, or raises what is wrong."""
    if relay := await _allocate(settings, url, ice.TURN_CREDENTIAL_SECONDS):
        try:
            return await _send_to_ourselves(url, *relay, MediaPorts.of(settings))
        finally:
            await _release(*relay)
    # A wrong secret and a time that has passed get the same answer. This tells them apart.
    if relay := await _allocate(settings, url, YEAR_SECONDS):
        await _release(*relay)
        raise _fault(
            f"The clock of {url} is over {ice.TURN_CREDENTIAL_SECONDS} s ahead of this "
            "machine's, so it takes every credential for expired. Set both clocks by NTP."
        )
    raise _fault(
        f"{url} refuses our credentials. It needs use-auth-secret, with MIEN_TURN_SECRET as its "
        "static-auth-secret."
    )


async def _allocate(
    settings: NetworkSettings, url: str, seconds: int
) -> tuple[TurnTransport, _Listener] | None:
    """None where the credentials are refused."""
    told = connection_kwargs(
        [x for x in ice.turn_servers(settings, "doctor", seconds) if x.urls == url]
    )
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            return await create_turn_endpoint(
                _Listener,
                told["turn_server"],
                told["turn_username"],
                told["turn_password"],
                ssl=told["turn_ssl"],
                transport=told["turn_transport"],
            )
    except stun.TransactionFailed as error:
        if _code_of(error) == WRONG_CREDENTIALS:
            return None
        raise _fault(f"{url} gives no relay ({error}). Check its quotas and ports.") from error
    except (OSError, stun.TransactionError) as error:
        raise _fault(
            f"From this machine, {url} cannot be reached ({str(error) or 'no answer'}). Check "
            "that it runs, and that the firewall lets its port through."
        ) from error


async def _send_to_ourselves(
    url: str, relay: TurnTransport, listener: _Listener, ports: MediaPorts
) -> str:
    addresses = [address for address in ports.advertised() if ":" not in address]  # as the relay
    with ExitStack() as stack:
        sockets = [stack.enter_context(opened) for opened in ports.take()]
        port = sockets[0].getsockname()[1]
        place = f"UDP port {port} of {' or '.join(addresses) or 'no IPv4 address'}"
        for _ in range(round(PATIENCE_SECONDS / RESEND_SECONDS)):
            for address in addresses:
                relay.sendto(b"mien doctor", (address, port))
            await asyncio.sleep(RESEND_SECONDS)
            if any(map(_has_datagram, sockets)):
                return f"{url} relays to {place}"
    if listener.is_forbidden:
        raise _fault(f"{url} may not relay to {place}. Name the address in its allowed-peer-ip.")
    raise _fault(
        f"What {url} relays to {place} does not arrive. Check MIEN_PUBLIC_ADDRESSES, and that "
        f"UDP {ports} is let through to this machine."
    )


def _has_datagram(opened: socket.socket) -> bool:
    try:
        return bool(opened.recv(1, socket.MSG_DONTWAIT))
    except BlockingIOError:
        return False


async def _release(relay: TurnTransport, listener: _Listener) -> None:
    relay.close()
    await asyncio.wait([asyncio.create_task(listener.closed.wait())], timeout=PATIENCE_SECONDS)


def _code_of(error: Exception) -> int | None:
    return error.response.error_code if isinstance(error, stun.TransactionFailed) else None


def _fault(message: str) -> MienError:
    return MienError("turn_fault", message)
