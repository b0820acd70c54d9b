"""Who else is connected to each session, beside its caller's camera."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from common.errors import MienError
from common.ids import new_id
from server.evidence.recorder import Recorder
from server.evidence.service import EvidenceService
from server.fleet.leases import TALKBACK, Leases
from server.sources.base import EncodedFrame
from server.sources.relay import Relay

Purpose = Literal["watch", "talk", "listen"]

MAX_VIEWERS = 8

log = logging.getLogger(__name__)


class GuestConnection(Protocol):
    async def answer(self, offer: str) -> str: ...

    def hang_up(self) -> None: ...

    async def until_gone(self) -> None: ...

    async def close(self) -> None: ...


@dataclass(frozen=True)
class Guest:
    purpose: Purpose
    digest: str  # of the credential that let them in
    connection: GuestConnection
    lifetime: asyncio.Task[None]


@dataclass
class Room:
    agent: Sequence[Relay] = field(default_factory=lambda: (Relay("audio"), Relay("video")))
    guests: dict[str, Guest] = field(default_factory=dict)

    def talkback(self) -> list[Guest]:
        return [guest for guest in self.guests.values() if guest.purpose != "watch"]

    def end_talkback(self) -> None:
        for guest in self.talkback():
            guest.connection.hang_up()


class Rooms:
    """For each session: those who watch its caller, and the two ends of the agent's media."""

    def __init__(
        self,
        leases: Leases,
        evidence: EvidenceService,
        new_viewer: Callable[[str, Sequence[Relay]], GuestConnection],
        new_speaker: Callable[
            [str, Sequence[Relay], Callable[[EncodedFrame], None]], GuestConnection
        ],
    ) -> None:
        self._leases = leases
        self._evidence = evidence
        self._new_viewer = new_viewer
        self._new_speaker = new_speaker
        self._rooms: dict[str, Room] = {}

    async def join(
        self,
        session_id: str,
        purpose: Purpose,
        digest: str,
        offer: str,
        relays: Sequence[Relay] = (),
    ) -> tuple[str, str]:
        """The guest's id and the SDP answer. One talks and one listens: the last who came."""
        room = self._rooms.setdefault(session_id, Room())
        others = [guest for guest in room.guests.values() if guest.purpose == purpose]
        if len(others) >= MAX_VIEWERS:
            raise MienError("too_many_viewers", f"{MAX_VIEWERS} are connected already. Close one.")
        recorder = None
        if purpose == "talk":
            recorder = Recorder(self._evidence, session_id, "agent_recording")
            connection = self._new_speaker(session_id, room.agent, recorder.put)
            recorder.start()
        else:
            connection = self._new_viewer(session_id, relays or room.agent)
        guest_id = new_id("peer")
        log.debug("Guest %s joins session %s to %s", guest_id, session_id, purpose)
        lifetime = asyncio.create_task(self._hold(session_id, guest_id, connection, recorder))
        room.guests[guest_id] = Guest(purpose, digest, connection, lifetime)
        if purpose != "watch":
            self._leases.keep(TALKBACK + session_id, room.end_talkback)
        try:
            answer = await connection.answer(offer)
        except BaseException:
            connection.hang_up()
            raise
        for other in others if purpose != "watch" else ():
            other.connection.hang_up()
        return guest_id, answer

    async def clear(
        self, session_id: str, purpose: Purpose | None = None, guest_id: str | None = None
    ) -> None:
        guests = self._rooms[session_id].guests if session_id in self._rooms else {}
        leaving = [
            guest
            for own_id, guest in guests.items()
            if purpose in (None, guest.purpose) and guest_id in (None, own_id)
        ]
        for guest in leaving:
            guest.connection.hang_up()
        await asyncio.shield(asyncio.gather(*(guest.lifetime for guest in leaving)))

    def guests(self) -> list[tuple[str, Guest]]:
        """Each with its session's id."""
        return [(key, guest) for key, room in self._rooms.items() for guest in room.guests.values()]

    async def _hold(
        self, session_id: str, guest_id: str, connection: GuestConnection, recorder: Recorder | None
    ) -> None:
        try:
            await connection.until_gone()
            await connection.close()
        finally:
            if recorder:
                await asyncio.to_thread(recorder.close)
            room = self._rooms[session_id]
            del room.guests[guest_id]
            if not room.talkback():
                self._leases.let_lapse(TALKBACK + session_id)
            if not room.guests:
                del self._rooms[session_id]
