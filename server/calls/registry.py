"""The calls that this process holds: one for a session at most, among all replicas."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from sqlalchemy.exc import SQLAlchemyError

from common.errors import MienError
from common.ids import new_id
from detector.examiner import Examiner
from server.calls.rooms import Rooms
from server.calls.worker import CallWorker
from server.capacity import has_room
from server.evidence.service import EvidenceService
from server.fleet.leases import CALL, Leases
from server.inference.scheduler import Scheduler
from server.sessions.duplicates import EarlierRecords
from server.sessions.lifecycle import Lifecycle
from server.sources.base import Source
from server.telemetry.faults import log_fault

# A closed tab sends no goodbye, and a dead link stays "connected" for half a minute.
SILENCE_LIMIT_SECONDS = 10.0

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Call:
    """One connection of a session's caller."""

    id: str
    source: Source[Any]
    worker: CallWorker
    receiving: asyncio.Task[None]  # cancelling it hangs up
    lifetime: asyncio.Task[None]  # ends once the last events are stored


class Calls:
    """Admits calls, holds each until its source ends, and then clears up.

    `complete` ends an unattended session whose call has nothing left to ask.
    """

    def __init__(
        self,
        lifecycle: Lifecycle,
        evidence: EvidenceService,
        records: EarlierRecords,
        rooms: Rooms,
        scheduler: Scheduler,
        leases: Leases,
        max_calls: int,
        complete: Callable[[str], Awaitable[None]],
    ) -> None:
        self._lifecycle = lifecycle.of_calls_on(leases.replica)
        self._evidence = evidence
        self._records = records
        self._complete = complete
        self._rooms = rooms
        self._leases = leases
        self._scheduler = scheduler
        self.max_calls = max_calls
        self._calls: dict[str, Call] = {}
        self._shutting_down = False
        self.is_draining = False

    def lags(self) -> list[float]:
        """For each call, the seconds by which it is behind."""
        return [call.worker.lag for call in self._calls.values()]

    def has_room(self) -> bool:
        limits = self._scheduler.lag_limits
        return not self.is_draining and has_room(self.lags(), self.max_calls, limits)

    async def drain(self, seconds: float) -> None:
        """Takes no more calls. Returns once none is left, or the time is up."""
        self.is_draining = True
        if lifetimes := [call.lifetime for call in self._calls.values()]:
            await asyncio.wait(lifetimes, timeout=seconds)

    @asynccontextmanager
    async def admit(
        self, session_id: str, source: Source[Any], load_examiner: Callable[[], Examiner]
    ) -> AsyncIterator[Call]:
        """Starts a call, or refuses it. The call outlives the block, unless the block fails."""
        self._require_room(session_id)
        if await self._leases.take(CALL + session_id) != self._leases.replica:
            raise _already_publishing()
        self._require_room(session_id)  # others may have come meanwhile
        loop = asyncio.get_running_loop()
        worker = CallWorker(
            session_id,
            source,
            self._lifecycle,
            self._scheduler,
            load_examiner,
            hang_up=lambda: loop.call_soon_threadsafe(receiving.cancel),
            evidence=self._evidence,
            records=self._records,
        )
        receiving: asyncio.Task[None] = asyncio.create_task(source.receive(worker.deliver))
        self._leases.keep(CALL + session_id, on_loss=receiving.cancel)
        lifetime = asyncio.create_task(self._hold(session_id))
        call = Call(new_id("call"), source, worker, receiving, lifetime)
        self._calls[session_id] = call
        log.info("Call %s of session %s began", call.id, session_id)
        try:
            yield call
        except BaseException:
            await self.end(session_id, call.id)
            raise

    def connected(self, session_id: str) -> Call:
        """The call, once its picture has begun."""
        call = self._calls.get(session_id)
        if call is None or call.receiving.done() or not call.worker.has_picture:
            raise MienError("not_publishing", "The caller is not connected. Wait until they are.")
        return call

    async def end(self, session_id: str, call_id: str | None = None) -> None:
        """Returns once the call's last events are stored. With an id, ends that call only."""
        call = self._calls.get(session_id)
        if call and call_id in (None, call.id):
            call.receiving.cancel()
            await asyncio.shield(call.lifetime)

    async def end_all(self) -> None:
        self._shutting_down = True
        await asyncio.gather(*(self.end(session_id) for session_id in list(self._calls)))

    def _require_room(self, session_id: str) -> None:
        if session_id in self._calls:
            raise _already_publishing()
        if not self.has_room():
            cause = "stopping" if self.is_draining else "full"
            log.debug("A call of session %s is refused: the server is %s", session_id, cause)
            raise MienError("server_full", f"The server is {cause}. Try again in a few seconds.")

    async def _hold(self, session_id: str) -> None:
        call = self._calls[session_id]
        try:
            cause = await _until_gone(call)
            log.debug("Call %s of session %s stops: %s", call.id, session_id, cause)
            _, _, was_scored = await asyncio.gather(
                call.source.close(),
                self._rooms.clear(session_id, "watch"),
                asyncio.to_thread(call.worker.finish),
            )
            if was_scored and not self._shutting_down:
                await asyncio.to_thread(self._lifecycle.note_hang_up, session_id)
            elif not was_scored:
                await asyncio.to_thread(self._lifecycle.close_challenge, session_id)
            if was_scored and call.worker.is_complete:
                await self._complete(session_id)
            await self._leases.release(CALL + session_id)
        except SQLAlchemyError as error:
            log_fault(log, f"Could not store the end of a call of session {session_id}", error)
        finally:
            self._leases.let_lapse(CALL + session_id)
            del self._calls[session_id]
            log.info("Call %s of session %s ended", call.id, session_id)


async def _until_gone(call: Call) -> str:
    """Waits until the source has stopped receiving, and says why it did."""
    receiving = call.receiving
    while not receiving.done():
        patience = call.worker.last_arrival + SILENCE_LIMIT_SECONDS - time.monotonic()
        if patience <= 0:
            receiving.cancel()
            await asyncio.wait([receiving])
            return "no media came"
        await asyncio.wait([receiving], timeout=patience)
    if receiving.cancelled():
        return "it was hung up"
    if isinstance(error := receiving.exception(), Exception):
        log_fault(log, f"The source of call {call.id} failed", error)
    return "its connection ended"


def _already_publishing() -> MienError:
    return MienError(
        "already_publishing",
        "This session already has a caller. Hang up there, or wait ten seconds for a lost "
        "connection to lapse.",
    )
