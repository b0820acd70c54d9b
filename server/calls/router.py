"""Puts each request about a session's media through to the replica that holds it."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Literal

from server.calls.registry import Calls
from server.calls.rooms import Purpose, Rooms
from server.fleet.bus import Bus
from server.fleet.leases import CALL, TALKBACK, Leases
from server.fleet.rpc import ReplicaRpc, Unreachable
from server.sessions.journal import Body


class CallRouter:
    """Only offers and answers pass through it. Media flows between a peer and the holder."""

    def __init__(self, calls: Calls, rooms: Rooms, leases: Leases, bus: Bus) -> None:
        self._calls, self._rooms, self._leases = calls, rooms, leases
        errands = self._watch, self._challenge, self._disconnect, rooms.join, rooms.clear, calls.end
        self._errands = ReplicaRpc(bus, leases, errands)

    async def watch(self, session_id: str, digest: str, offer: str) -> tuple[str, str]:
        """The guest's id and the SDP answer. `digest` is that of their credential."""
        holder = await self._leases.holder(lease := CALL + session_id)
        return await self._errands.run(lease, holder, self._watch, session_id, digest, offer)

    async def join_talkback(
        self, session_id: str, end: Literal["talk", "listen"], digest: str, offer: str
    ) -> tuple[str, str]:
        """The two ends meet on the replica that the first of them came to."""
        holder = await self._leases.take(lease := TALKBACK + session_id)
        join = self._rooms.join
        return await self._errands.run(lease, holder, join, session_id, end, digest, offer)

    async def leave(self, session_id: str, purpose: Purpose, guest_id: str) -> None:
        holder = await self._leases.holder(
            lease := (CALL if purpose == "watch" else TALKBACK) + session_id
        )
        await self._errands.run(lease, holder, self._rooms.clear, session_id, purpose, guest_id)

    async def challenge(self, session_id: str) -> Body:
        holder = await self._leases.holder(lease := CALL + session_id)
        return await self._errands.run(lease, holder, self._challenge, session_id)

    async def hang_up(self, session_id: str, call_id: str) -> None:
        """Ends that call only, so it revokes no lease: a later call may hold it."""
        holder = await self._leases.holder(lease := CALL + session_id)
        with suppress(Unreachable):  # the call lapses by itself once no media comes
            await self._errands.run(lease, holder, self._calls.end, session_id, call_id)

    async def end_call(self, session_id: str) -> None:
        """Returns once its last events are stored, or none can be any more."""
        await self._end(CALL, self._calls.end, session_id)

    async def disconnect(self, session_id: str) -> None:
        await asyncio.gather(
            *(self._end(kind, self._disconnect, session_id) for kind in (CALL, TALKBACK))
        )

    async def _end(
        self, kind: str, errand: Callable[[str], Awaitable[None]], session_id: str
    ) -> None:
        holder = await self._leases.holder(lease := kind + session_id, even_lapsed=True)
        try:
            await self._errands.run(lease, holder, errand, session_id)
        except Unreachable:
            await self._leases.revoke(lease, holder or "")

    async def _watch(self, session_id: str, digest: str, offer: str) -> tuple[str, str]:
        stream = list(self._calls.connected(session_id).peer.relays.values())
        return await self._rooms.join(session_id, "watch", digest, offer, stream)

    async def _challenge(self, session_id: str) -> Body:
        return await asyncio.to_thread(self._calls.connected(session_id).worker.challenger.ask)

    async def _disconnect(self, session_id: str) -> None:
        await asyncio.gather(self._calls.end(session_id), self._rooms.clear(session_id))
