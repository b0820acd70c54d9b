"""Where the server takes media: its UDP ports, and the addresses that it tells callers."""

import errno
import random
import socket
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain
from typing import Self

from common.errors import MienError
from server.network_settings import DYNAMIC_PORTS, NetworkSettings
from server.sources.webrtc.internals import media_addresses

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


ANY_PORT = MediaPorts()


def _bind(address: str, port: int) -> socket.socket | None:
    """None for an address that is not this machine's."""
    with ExitStack() as stack:
        try:
            family = socket.AF_INET6 if ":" in address else socket.AF_INET
            opened = stack.enter_context(socket.socket(family, socket.SOCK_DGRAM))
            opened.bind((address, port))
        except OSError as error:
            if error.errno in _NOT_OURS:
                return None
            raise
        stack.pop_all()
        return opened


def _full(cause: str) -> MienError:
    return MienError("server_full", f"{cause} Try again in a few seconds.")
