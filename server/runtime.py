"""What a running server adds to the services: its calls, its peers and its background work."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Annotated

from fastapi import Depends
from starlette.requests import HTTPConnection

from common.errors import MienError
from detector.models import Models
from profiles.runner import EnrolmentRunner
from server.calls.registry import Calls
from server.calls.rooms import Rooms
from server.calls.router import CallRouter
from server.capacity import lanes
from server.fleet.bus import Bus
from server.fleet.leases import Leases
from server.inference.pool.client import PoolRunner, link_to_pool
from server.inference.scheduler import Scheduler
from server.maintenance import Maintenance
from server.services import Services
from server.sessions.feed import Feed
from server.sessions.journal import Body
from server.sessions.recordings.runner import RecordingRunner
from server.settings import Settings
from server.setup_check import SetupChecker
from server.sources.webrtc.guests import Speaker, Viewer
from server.sources.webrtc.ice import MediaPorts
from server.tables import State
from server.telemetry import logs, metrics
from server.telemetry.faults import log_fault
from server.webhooks import WebhookSender
from storage.database import Database, is_shared

if TYPE_CHECKING:
    from server.auth.oidc import Provider

RETRY_AFTER_SECONDS = 5
RECONNECT_AFTER_SECONDS = 0.5

log = logging.getLogger(__name__)


class Runtime(Services):
    """The services of a server. It must be built on the event loop that will run it."""

    def __init__(self, settings: Settings, models: Models) -> None:
        super().__init__(settings, models, self._announce)
        self._bus = bus_of(self.database)
        self.leases = Leases(self.database)
        self.feed = Feed(self._bus)
        self.pool = None
        if settings.pool_url:
            self.pool = PoolRunner(link_to_pool(settings, self.keyring.pool_key, models.store))
        chosen = models.device
        self.scheduler = Scheduler(
            chosen.runner,
            lanes(chosen.device),
            self.pool,
            settings.max_lag_seconds,
            on_batch=metrics.count_batch,
            on_skip=metrics.SKIPPED.inc,
        )
        background = self.scheduler.background()
        self.enrolments = EnrolmentRunner(self.profiles, self.jobs, models, background)
        self.recording_runner = RecordingRunner(self.recordings, models, background)
        self.provider = _provider_of(settings)
        self.portrait_turn = asyncio.Lock()  # each takes a process
        self.setup = SetupChecker(models, background)
        ports = MediaPorts.of(settings)
        self.rooms = Rooms(
            self.leases, self.evidence, partial(Viewer, ports), partial(Speaker, ports)
        )
        self.calls = Calls(
            self.lifecycle,
            self.evidence,
            self.earlier_records,
            self.rooms,
            self.scheduler,
            self.leases,
            settings.calls_at_once,
            self._complete_unattended,
        )
        self.call_router = CallRouter(self.calls, self.rooms, self.leases, self._bus)
        url = str(settings.webhook_url) if settings.webhook_url else None
        self._webhooks = WebhookSender(self.database, url, self.keyring.webhook_secret)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        maintenance = Maintenance(self, self.rooms, self.leases)
        jobs = (
            self.enrolments.run_next,
            self.enrolments.check_uploads,
            self.recording_runner.run_next,
            self.recording_runner.check_uploads,
            self._webhooks.run_next,
            maintenance.end_the_overdue,
            maintenance.erase_the_old,
            maintenance.tidy_evidence,
        )
        tasks = [asyncio.create_task(_repeat(job)) for job in jobs]
        # The calls need these until their last event.
        links = [
            asyncio.create_task(_repeat(job, RECONNECT_AFTER_SECONDS))
            for job in (self._bus.run, self.leases.renew)
        ]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, self.calls.end_all(), return_exceptions=True)
            await asyncio.gather(*(self.rooms.clear(key) for key, _ in self.rooms.guests()))
            for task in links:
                task.cancel()
            await asyncio.gather(*links, self.leases.release_all(), return_exceptions=True)
            self.scheduler.close()
            if self.pool:
                self.pool.close()
            self.close()

    async def end_session(self, session_id: str, state: State, actor: str) -> None:
        """Ends the call first, so that its last seconds count."""
        await self.call_router.end_call(session_id)
        if await asyncio.to_thread(self.evidence.is_recorded, session_id):
            await self.call_router.end_talkback(session_id)  # so that the report has its hash
        await asyncio.to_thread(self.lifecycle.end, session_id, state, actor)
        await self.disconnect(session_id)

    async def disconnect(self, session_id: str) -> None:
        """Ends all of a session's media, and has its subscribers' tokens checked again."""
        await self.call_router.disconnect(session_id)
        self.feed.recheck(session_id)

    async def _complete_unattended(self, session_id: str) -> None:
        with suppress(MienError):  # it was erased, or staff can enrol the caller later
            if await asyncio.to_thread(self.lifecycle.end, session_id, "completed", "unattended"):
                await asyncio.to_thread(self.sessions.enrol_if_asked, session_id)
                self.enrolments.wake()

    def _announce(self, session_id: str, events: list[Body]) -> None:
        self.feed.announce(session_id, events)
        metrics.count_events(events)
        logs.log_events(session_id, events)


def _provider_of(settings: Settings) -> "Provider | None":
    if not settings.oidc_issuer:
        return None
    from server.auth.oidc import Provider  # its libraries would slow every start

    return Provider(settings)


def bus_of(database: Database) -> Bus:
    if not is_shared(database):
        return Bus()
    from server.fleet.postgres_bus import PostgresBus  # its driver is an extra

    return PostgresBus(database.kw["bind"])


async def _repeat(job: Callable[[], Awaitable[None]], pause: float = RETRY_AFTER_SECONDS) -> None:
    while True:
        try:
            await job()
        except Exception as error:
            log_fault(log, "Background work failed, and will be tried again", error)
            await asyncio.sleep(pause)


async def _of_connection(connection: HTTPConnection) -> Runtime:
    services: Runtime = connection.state.services
    return services


Injected = Annotated[Runtime, Depends(_of_connection)]
