"""What falls due with time: sessions to end, viewers to disconnect, and records to erase."""

import asyncio
from datetime import timedelta

from common.errors import MienError
from server.calls.rooms import Rooms
from server.fleet.leases import CALL, MAINTENANCE, Leases
from server.services import Services
from server.sessions.journal import require_open
from storage.database import is_shared

EVERY_SECONDS = 5


class Maintenance:
    """Each public method does one round, and then waits until the next is due."""

    def __init__(self, services: Services, rooms: Rooms, leases: Leases) -> None:
        self._services = services
        self._rooms = rooms
        self._leases = leases

    async def end_the_overdue(self) -> None:
        if await self._is_leader():
            await asyncio.to_thread(self._end_overdue_sessions)
        for session_id, guest in self._rooms.guests():
            if not await asyncio.to_thread(self._may_stay, session_id, guest.digest):
                guest.connection.hang_up()
        await asyncio.sleep(EVERY_SECONDS)

    async def erase_the_old(self) -> None:
        settings = self._services.settings
        if await self._is_leader():
            days = settings.keep_sessions_days, settings.keep_profiles_days
            await asyncio.to_thread(self._services.people.sweep, *map(timedelta, days))
        await asyncio.sleep(EVERY_SECONDS)

    async def tidy_evidence(self) -> None:
        """A job of its own, as a bucket that is down must hold up nothing else."""
        if await self._is_leader():
            await asyncio.to_thread(self._services.evidence.delete_the_erased)
            await asyncio.to_thread(self._services.evidence.finish_the_abandoned)
        await asyncio.sleep(EVERY_SECONDS)

    async def _is_leader(self) -> bool:
        """Whether this replica maintains the database. One does so for as long as it lives."""
        if not is_shared(self._services.database):
            return True  # with no lease, so that an idle laptop writes nothing
        leases = self._leases
        if (await leases.holder(MAINTENANCE) or await leases.take(MAINTENANCE)) != leases.replica:
            return False
        leases.keep(MAINTENANCE)
        return True

    def _end_overdue_sessions(self) -> None:
        for lease in self._leases.clear_abandoned():
            if lease.startswith(CALL):
                self._services.lifecycle.close_challenge(lease.removeprefix(CALL))
        self._services.lifecycle.end_the_overdue()

    def _may_stay(self, session_id: str, digest: str) -> bool:
        try:
            require_open(self._services.sessions.get(session_id))
        except MienError:
            return False
        return self._services.credentials.still_holds(digest)
