"""Runs the application on a socket."""

import asyncio
import logging
import resource
import signal
import socket
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from types import FrameType

import h11
import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from detector.models import Models
from server.api.quotas import PendingConnections
from server.api.routes.pages import headers_for
from server.api.sockets import LimitedProtocol
from server.app import create_app
from server.network_settings import MAX_MEDIA_MESSAGE_BYTES, listen_on
from server.services import Services
from server.settings import Settings
from storage.database import is_shared

SHUTDOWN_SECONDS = 5
TICK_SECONDS = 0.1
OPEN_FILES = 65_536  # the usual 1,024 are fewer than the sockets that we admit
HEADER_SECONDS = 20  # also how long the rest of a refused body is read, and thrown away
MAX_IDLE_CONNECTIONS = 2000

log = logging.getLogger(__name__)


class Listener:
    """Takes the port at once, so that a clash is reported before any slow work."""

    def __init__(self, settings: Settings, models: Models) -> None:
        self._settings = settings
        self._socket = listen_on(settings.host, settings.port)
        # Accepted sockets inherit this. Without it small replies wait 40 ms for an ACK.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.url = settings.local_url(self._socket.getsockname()[1])
        config = uvicorn.Config(
            create_app(settings, models),
            http=http_protocol(),
            headers=list(headers_for(settings).items()),
            forwarded_allow_ips=list(settings.trusted_proxies),
            log_config=None,
            log_level="warning",  # requests stay out of the log: a client may put a secret in a URL
            access_log=False,
            server_header=False,
            ws=LimitedProtocol,
            ws_max_size=MAX_MEDIA_MESSAGE_BYTES,
            ws_per_message_deflate=False,  # events are tiny, and pictures are compressed already
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        )
        self._server = _DrainingServer(config, settings.drain_seconds)

    def run(self) -> None:
        """Takes over the process."""
        # An upload is spooled to a file with no name. /tmp may be memory, and is not our volume.
        tempfile.tempdir = str(self._settings.home)
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError):  # macOS may allow less than it says
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(OPEN_FILES, hard)), hard))
        self._server.run([self._socket])

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        serving = asyncio.create_task(self._server.serve([self._socket]))
        try:
            yield
        finally:
            self._server.should_exit = True
            await serving


class _DrainingServer(uvicorn.Server):
    """After the first SIGTERM it serves on while calls and uploads end. Other signals stop it."""

    def __init__(self, config: uvicorn.Config, drain_seconds: float) -> None:
        super().__init__(config)
        self._drain_seconds = drain_seconds
        self._must_drain = False

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        if sig == signal.SIGTERM and not self._must_drain:
            self._must_drain = True
        else:
            super().handle_exit(sig, frame)

    async def main_loop(self) -> None:
        draining = asyncio.create_task(self._drain_when_told())
        try:
            await super().main_loop()
        finally:
            draining.cancel()
        # uvicorn closes the WebSockets next, and their readers should get the last events.
        calls = self.lifespan.state["services"].calls
        await calls.drain(0)
        await calls.end_all()

    async def _drain_when_told(self) -> None:
        while not self._must_drain:  # noqa: ASYNC110  (a signal's handler can only set a flag)
            await asyncio.sleep(TICK_SECONDS)
        log.info("Stopping. Calls have up to %g s to end.", self._drain_seconds)
        state = self.lifespan.state
        with suppress(TimeoutError):
            async with asyncio.timeout(self._drain_seconds):
                await state["services"].calls.drain(self._drain_seconds)
                while state["quotas"].uploads.taken or _has_jobs(state["services"]):  # noqa: ASYNC110
                    await asyncio.sleep(TICK_SECONDS)
        self.should_exit = True


def _has_jobs(services: Services) -> bool:
    """A replica may never come back for them. A lone server does, and need not wait."""
    queues = services.jobs, services.recordings
    return is_shared(services.database) and any(queue.uploads.names() for queue in queues)


def http_protocol() -> type[asyncio.Protocol]:
    """uvicorn's HTTP/1.1 with a deadline between requests. Alone, it waits for headers for ever.

    It is h11's whether or not httptools is installed, which puts no limit on the size of headers.
    """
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
