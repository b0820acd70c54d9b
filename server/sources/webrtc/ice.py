"""How media reaches the server: its UDP ports, the addresses that it names, and TURN servers."""

import base64
import errno
import hmac
import random
import re
import socket
import time
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain
from typing import Self

from aiortc import RTCIceServer

from common.errors import MienError
from server.network_settings import DYNAMIC_PORTS, NetworkSettings
from server.sources.webrtc.adapter import media_addresses

# coturn looks at the time only when a relay is set up, so a call may last longer.
TURN_CREDENTIAL_SECONDS = 300
# A sender may put a whole key frame on the wire at once. Linux gives at most net.core.rmem_max.
RECEIVE_BUFFER_BYTES = 4 * 2**20

_NOT_OURS = (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT)


@dataclass(frozen=True)
class MediaPorts:
    numbers: range = DYNAMIC_PORTS
    public_addresses: tuple[str, ...] = ()

    @classmethod
    def of(cls, settings: NetworkSettings) -> Self:
        return cls(settings.media_ports, settings.public_addresses)

    def __str__(self) -> str:
        return f"{self.numbers[0]}-{self.numbers[-1]}"

    def advertised(self) -> list[str]:
        """With a public address, the private ones stay unsaid."""
        return list(self.public_addresses) or media_addresses()

    def take(self) -> list[socket.socket]:
        """One port on all our addresses, since nothing tells which of them a NAT leads to."""
        addresses = dict.fromkeys([*media_addresses(), *self.public_addresses])
        start = random.randrange(len(self.numbers))  # a port just freed may still get packets
        for port in chain(self.numbers[start:], self.numbers[:start]):
            try:
                with ExitStack() as stack:
                    bound = [stack.enter_context(x) for a in addresses if (x := _bind(a, port))]
                    stack.pop_all()
            except OSError as error:
                if error.errno not in (errno.EADDRINUSE, errno.EACCES):
                    raise _full(f"No UDP socket can be opened: {error.strerror}.") from error
            else:
                if not bound:
                    raise _full("This machine's network addresses are not ready.")
                return bound
        raise _full(f"Every UDP port of MIEN_MEDIA_PORTS ({self}) is in use.")


def _bind(address: str, port: int) -> socket.socket | None:
    """None for an address that is not this machine's."""
    with ExitStack() as stack:
        try:
            family = socket.AF_INET6 if ":" in address else socket.AF_INET
            opened = stack.enter_context(socket.socket(family, socket.SOCK_DGRAM))
            opened.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, RECEIVE_BUFFER_BYTES)
            opened.bind((address, port))
        except OSError as error:
            if error.errno in _NOT_OURS:
                return None
            raise
        stack.pop_all()
        return opened


def _full(cause: str) -> MienError:
    return MienError("server_full", f"{cause} Try again in a few seconds.")


def turn_servers(
    settings: NetworkSettings, user: str, seconds: int = TURN_CREDENTIAL_SECONDS
) -> list[RTCIceServer]:
    """Each with a short-lived credential, made from coturn's shared secret."""
    if not settings.turn_secret:
        return []
    username = f"{int(time.time()) + seconds}:{user}"
    secret = settings.turn_secret.get_secret_value().encode()
    password = base64.b64encode(hmac.digest(secret, username.encode(), "sha1")).decode()
    return [RTCIceServer(url, username, password) for url in settings.turn_urls]


def links(settings: NetworkSettings, session_id: str) -> list[str]:
    """The TURN servers, if any, as RFC 9725 has them. coturn counts its quota by session.

    Each needs a `Link` line of its own, for MediaMTX and GStreamer. MediaMTX also needs the
    `credential-type` of the RFC's drafts.
    """
    return [
        f'<{x.urls}>; rel="ice-server"; username="{x.username}"; credential="{x.credential}"; '
        'credential-type="password"'
        for x in turn_servers(settings, session_id)
    ]


def best_turn_server(header: str) -> list[RTCIceServer]:
    """aiortc uses one relay only, so take the one most likely to pass where UDP does not."""
    # httpx keeps one link of each `rel`, and drops a value with a "=" in it.
    links = re.findall(
        r'<(turn[^>]+)>; rel="ice-server"; username="(.*?)"; credential="(.*?)"', header
    )
    links.sort(key=lambda link: (not link[0].startswith("turns:"), not link[0].endswith("=tcp")))
    return [RTCIceServer(*link) for link in links[:1]]
