"""uvicorn's HTTP/1.1 with a deadline between requests. Alone, it waits for headers for ever.

It is h11's whether or not httptools is installed, which puts no limit on the size of headers.
"""

import asyncio

import h11
from uvicorn.protocols.http.h11_impl import H11Protocol

from server.api.quotas import PendingConnections

HEADER_SECONDS = 20  # also how long the rest of a refused body is read, and thrown away
MAX_IDLE_CONNECTIONS = 2000


def http_protocol() -> type[asyncio.Protocol]:
    idle = PendingConnections(MAX_IDLE_CONNECTIONS, HEADER_SECONDS)

    class Protocol(H11Protocol):
        def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
            super().connection_made(transport)
            idle.enter(self._close)

        def handle_events(self) -> None:
            super().handle_events()
            if self.conn.our_state is h11.SEND_RESPONSE:  # a request or an upgrade has come
                idle.leave(self._close)

        def on_response_complete(self) -> None:
            idle.enter(self._close)
            super().on_response_complete()  # type: ignore[no-untyped-call, unused-ignore]

        def connection_lost(self, exc: Exception | None) -> None:
            idle.leave(self._close)
            super().connection_lost(exc)

        def shutdown(self) -> None:
            if self.conn.their_state is h11.SEND_BODY:  # nothing of it is acknowledged yet
                self._close()
            else:
                super().shutdown()

        def _close(self) -> None:
            self.transport.close()

    return Protocol
