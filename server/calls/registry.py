"""The calls that this process holds: one for a session at most, among all replicas."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import dataclass

from sqlalchemy.exc import SQLAlchemyError

from common.errors import MienError
from common.ids import new_id
from detector.examiner import Examiner
from server.calls.rooms import Rooms
from server.calls.worker import CallWorker
from server.fleet.leases import CALL, Leases
from server.inference.capacity import has_room
from server.inference.scheduler import Scheduler
from server.sessions.lifecycle import Lifecycle
from server.sources.webrtc.peer import Peer
from server.sources.webrtc.ports import MediaPorts
from server.telemetry.faults import log_fault

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Call:
    id: str
    peer: Peer
    worker: CallWorker
    lifetime: asyncio.Task[None]


class Calls:
    def __init__(
        self,
        lifecycle: Lifecycle,
        rooms: Rooms,
        scheduler: Scheduler,
        leases: Leases,
        ports: MediaPorts,
        max_calls: int,
    ) -> None:
        self._lifecycle = lifecycle.of_calls_on(leases.replica)
        self._rooms = rooms
        self._leases = leases
        self._ports = ports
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

    async def start(
        self, session_id: str, load_examiner: Callable[[], Examiner], offer: str
    ) -> tuple[str, str]:
        """The call's id and the SDP answer."""
        self._require_room(session_id)
        if await self._leases.take(CALL + session_id) != self._leases.replica:
            raise _already_publishing()
        self._require_room(session_id)  # others may have come meanwhile
        loop = asyncio.get_running_loop()
        worker = CallWorker(
            session_id,
            self._lifecycle,
            self._scheduler,
            load_examiner,
            hang_up=lambda: loop.call_soon_threadsafe(peer.hang_up),
        )
        peer: Peer = Peer(worker.deliver, self._ports, session_id)
        self._leases.keep(CALL + session_id, on_loss=peer.hang_up)
        lifetime = asyncio.create_task(self._hold(session_id, peer, worker))
        call = self._calls[session_id] = Call(new_id("call"), peer, worker, lifetime)
        log.info("Call %s of session %s began", call.id, session_id)
        try:
            return call.id, await peer.answer(offer)
        except BaseException:
            await self.end(session_id)
            raise

    def connected(self, session_id: str) -> Call:
        """The call, once its picture has begun."""
        call = self._calls.get(session_id)
        if call is None or not call.peer.is_sending():
            raise MienError("not_publishing", "The caller is not connected. Wait until they are.")
        return call

    async def end(self, session_id: str, call_id: str | None = None) -> None:
        """Returns once the call's last events are stored. With an id, ends that call only."""
        call = self._calls.get(session_id)
        if call and call_id in (None, call.id):
            call.peer.hang_up()
            await asyncio.shield(call.lifetime)

    async def end_all(self) -> None:
        self._shutting_down = True
        await asyncio.gather(*(self.end(session_id) for session_id in list(self._calls)))

    def _require_room(self, session_id: str) -> None:
        if session_id in self._calls:
            raise _already_publishing()
        if not self.has_room():
            cause = "stopping" if self.is_draining else "full"
            raise MienError("server_full", f"The server is {cause}. Try again in a few seconds.")

    async def _hold(self, session_id: str, peer: Peer, worker: CallWorker) -> None:
        try:
            await peer.until_gone()
            peer.hang_up()
            _, _, was_scored = await asyncio.gather(
                peer.close(),
                self._rooms.clear(session_id, "watch"),
                asyncio.to_thread(worker.finish),
            )
            if was_scored and not self._shutting_down:
                await asyncio.to_thread(self._lifecycle.note_hang_up, session_id)
            elif not was_scored:
                await asyncio.to_thread(self._lifecycle.close_challenge, session_id)
            await self._leases.release(CALL + session_id)
        except SQLAlchemyError as error:
            log_fault(log, f"Could not store the end of a call of session {session_id}", error)
        finally:
            self._leases.let_lapse(CALL + session_id)
            call = self._calls.pop(session_id)
            log.info("Call %s of session %s ended", call.id, session_id)


def _already_publishing() -> MienError:
    return MienError(
        "already_publishing",
        "This session already has a caller. Hang up there, or wait ten seconds for a lost "
        "connection to lapse.",
    )
