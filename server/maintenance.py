"""What falls due with time: sessions to end, guests to show out, and records to forget."""

import asyncio
from datetime import timedelta

from common.errors import MienError
from server.calls.rooms import Rooms
from server.fleet.leases import CALL, CHORES, Leases
from server.sessions.journal import require_open
from server.workspace import Workspace
from storage.database import is_shared

EVERY_SECONDS = 5


class Maintenance:
    def __init__(self, workspace: Workspace, rooms: Rooms, leases: Leases) -> None:
        self._stored, self._rooms, self._leases = workspace, rooms, leases

    async def tidy(self) -> None:
        if await self._is_on_duty():
            await asyncio.to_thread(self._end_the_overdue)
        for session_id, guest in self._rooms.guests():
            if not await asyncio.to_thread(self._may_stay, session_id, guest.digest):
                guest.link.hang_up()
        await asyncio.sleep(EVERY_SECONDS)

    async def forget(self) -> None:
        stored, settings = self._stored, self._stored.settings
        if await self._is_on_duty():
            days = settings.keep_sessions_days, settings.keep_profiles_days
            await asyncio.to_thread(stored.eraser.sweep, *map(timedelta, days))
        await asyncio.sleep(EVERY_SECONDS)

    async def _is_on_duty(self) -> bool:
        """One replica tends the database for all, for as long as it lives."""
        if not is_shared(self._stored.database):
            return True  # and an idle laptop writes nothing
        leases = self._leases
        if (await leases.holder(CHORES) or await leases.take(CHORES)) != leases.replica:
            return False
        leases.keep(CHORES)
        return True

    def _end_the_overdue(self) -> None:
        for lease in self._leases.clear_abandoned():
            if lease.startswith(CALL):
                self._stored.lifecycle.close_challenge(lease.removeprefix(CALL))
        self._stored.lifecycle.end_the_overdue()

    def _may_stay(self, session_id: str, digest: str) -> bool:
        try:
            require_open(self._stored.sessions.get(session_id))
        except MienError:
            return False
        return self._stored.credentials.still_holds(digest)
