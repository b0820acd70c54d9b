"""Everything that the routes work with, and its background work."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Annotated

from fastapi import Depends
from starlette.requests import HTTPConnection

from profiles.enrolment.runner import EnrolmentRunner
from server.calls.registry import Calls
from server.calls.rooms import Rooms
from server.calls.router import CallRouter
from server.fleet.bus import bus_of
from server.fleet.leases import Leases
from server.inference.capacity import lanes
from server.inference.pool.client import open_pool
from server.inference.scheduler import Scheduler
from server.maintenance import Maintenance
from server.sessions.feed import Feed
from server.sessions.journal import Body
from server.sources.webrtc.ports import MediaPorts
from server.telemetry import logs, metrics
from server.telemetry.faults import log_fault
from server.webhooks import WebhookSender
from server.workspace import Workspace

RETRY_AFTER_SECONDS = 5
RECONNECT_AFTER_SECONDS = 0.5

log = logging.getLogger(__name__)


class Services:
    """What is stored is in `workspace`. The rest lives only while the server runs."""

    def __init__(self, workspace: Workspace) -> None:
        settings, chosen = workspace.settings, workspace.device
        self.workspace = workspace
        self._bus, self.leases = bus_of(workspace.database), Leases(workspace.database)
        self.feed = Feed(self._bus)
        workspace.journal.announce = self._announce
        self.pool = open_pool(workspace)
        self.scheduler = Scheduler(
            chosen.runner, lanes(chosen.device), self.pool, settings.max_lag_seconds
        )
        self.scheduler.on_batch, self.scheduler.on_skip = metrics.count_batch, metrics.SKIPPED.inc
        self.enrolments = EnrolmentRunner(workspace, self.scheduler.background())
        self.portrait_turn = asyncio.Lock()  # each takes a process
        ports = MediaPorts.of(settings)
        self.rooms = Rooms(self.leases, ports)
        max_calls = settings.calls_at_once
        self.calls = Calls(
            workspace.lifecycle, self.rooms, self.scheduler, self.leases, ports, max_calls
        )
        self.switchboard = CallRouter(self.calls, self.rooms, self.leases, self._bus)
        url = str(settings.webhook_url) if settings.webhook_url else None
        self._webhooks = WebhookSender(workspace.database, url, workspace.keyring.webhook_secret)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        chores = Maintenance(self.workspace, self.rooms, self.leases)
        jobs = (
            self.enrolments.run_next,
            self.enrolments.tend,
            self._webhooks.run_next,
            chores.tidy,
            chores.forget,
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

    async def disconnect(self, session_id: str) -> None:
        """Ends all of a session's media, and has its subscribers' tokens checked again."""
        await self.switchboard.disconnect(session_id)
        self.feed.recheck(session_id)

    def _announce(self, session_id: str, events: list[Body]) -> None:
        self.feed.announce(session_id, events)
        metrics.count_events(events)
        logs.log_events(session_id, events)


async def _repeat(job: Callable[[], Awaitable[None]], pause: float = RETRY_AFTER_SECONDS) -> None:
    while True:
        try:
            await job()
        except Exception as error:
            log_fault(log, "Background work failed, and will be tried again", error)
            await asyncio.sleep(pause)


async def _of_connection(connection: HTTPConnection) -> Services:
    services: Services = connection.state.services
    return services


async def _workspace_of_connection(connection: HTTPConnection) -> Workspace:
    return (await _of_connection(connection)).workspace


Injected = Annotated[Services, Depends(_of_connection)]
Stored = Annotated[Workspace, Depends(_workspace_of_connection)]
