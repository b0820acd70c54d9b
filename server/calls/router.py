"""Sends each request about a session's media to the replica that holds it."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Literal

from common.errors import MienError
from server.calls.registry import Calls
from server.calls.rooms import Purpose, Rooms
from server.fleet.bus import Bus
from server.fleet.leases import CALL, TALKBACK, Leases
from server.fleet.rpc import ReplicaRpc, Unreachable
from server.sessions.journal import Body
from streaming.events import ChallengeKind, Point


class CallRouter:
    """Only offers and answers pass through it. Media flows between a peer and the holder."""

    def __init__(self, calls: Calls, rooms: Rooms, leases: Leases, bus: Bus) -> None:
        self._calls = calls
        self._rooms = rooms
        self._leases = leases
        # Two versions exchange these during a rolling upgrade. Never change a name or the order
        # of its arguments: add a new name.
        self._rpc = ReplicaRpc(
            bus,
            leases,
            {
                "call.watch": self._watch,
                "call.challenge": self._challenge,
                "call.challenge_of_kind": self._challenge_of_kind,
                "call.other_challenge": self._other_challenge,
                "call.choose_face": self._choose_face,
                "call.end": calls.end,
                "room.join": rooms.join,
                "room.leave": rooms.clear,
                "session.disconnect": self._disconnect,
            },
        )

    async def watch(self, session_id: str, digest: str, offer: str) -> tuple[str, str]:
        """The guest's id and the SDP answer. `digest` is that of their credential."""
        return await self._rpc.run(CALL + session_id, self._watch, session_id, digest, offer)

    async def join_talkback(
        self, session_id: str, end: Literal["talk", "listen"], digest: str, offer: str
    ) -> tuple[str, str]:
        """The two ends meet on the replica that the first of them came to."""
        holder = await self._leases.take(lease := TALKBACK + session_id)
        join = self._rooms.join
        return await self._rpc.run_on(holder, lease, join, session_id, end, digest, offer)

    async def leave(self, session_id: str, purpose: Purpose, guest_id: str) -> None:
        lease = (CALL if purpose == "watch" else TALKBACK) + session_id
        await self._rpc.run(lease, self._rooms.clear, session_id, purpose, guest_id)

    async def challenge(self, session_id: str, kind: ChallengeKind | None = None) -> Body:
        if kind:
            return await self._rpc.run(CALL + session_id, self._challenge_of_kind, session_id, kind)
        return await self._rpc.run(CALL + session_id, self._challenge, session_id)

    async def other_challenge(self, session_id: str) -> Body:
        return await self._rpc.run(CALL + session_id, self._other_challenge, session_id)

    async def choose_face(self, session_id: str, point: Point) -> None:
        await self._rpc.run(CALL + session_id, self._choose_face, session_id, point.model_dump())

    async def hang_up(self, session_id: str, call_id: str) -> None:
        """Ends that call only, so it revokes no lease: a later call may hold it."""
        with suppress(Unreachable):  # the call lapses by itself once no media comes
            await self._rpc.run(CALL + session_id, self._calls.end, session_id, call_id)

    async def end_call(self, session_id: str) -> None:
        """Returns once its last events are stored, or none can be any more."""
        await self._end(CALL, self._calls.end, session_id)

    async def end_talkback(self, session_id: str) -> None:
        """Returns once the agent's recording is stored."""
        await self._end(TALKBACK, self._rooms.clear, session_id)

    async def disconnect(self, session_id: str) -> None:
        await asyncio.gather(
            *(self._end(kind, self._disconnect, session_id) for kind in (CALL, TALKBACK))
        )

    async def _end(self, kind: str, end: Callable[[str], Awaitable[None]], session_id: str) -> None:
        holder = await self._leases.holder(lease := kind + session_id, even_lapsed=True)
        try:
            await self._rpc.run_on(holder, lease, end, session_id)
        except Unreachable:
            await self._leases.revoke(lease, holder or "")

    async def _watch(self, session_id: str, digest: str, offer: str) -> tuple[str, str]:
        if not (relays := self._calls.connected(session_id).source.relays):
            raise MienError("not_publishing", "This caller's media cannot be watched.")
        return await self._rooms.join(session_id, "watch", digest, offer, relays)

    async def _challenge(self, session_id: str) -> Body:
        return await self._challenge_of_kind(session_id, None)

    async def _challenge_of_kind(self, session_id: str, kind: ChallengeKind | None) -> Body:
        challenger = self._calls.connected(session_id).worker.challenger
        return await asyncio.to_thread(challenger.ask, kind=kind)

    async def _other_challenge(self, session_id: str) -> Body:
        challenger = self._calls.connected(session_id).worker.challenger
        return await asyncio.to_thread(challenger.ask_the_other)

    async def _choose_face(self, session_id: str, point: Body) -> None:
        self._calls.connected(session_id).worker.choose_face(Point(**point))

    async def _disconnect(self, session_id: str) -> None:
        await asyncio.gather(self._calls.end(session_id), self._rooms.clear(session_id))
