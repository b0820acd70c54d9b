"""Who else is connected to each session, beside its caller's camera."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from common.errors import MienError
from common.ids import new_id
from server.fleet.leases import TALKBACK, Leases
from server.sources.webrtc.ports import MediaPorts
from server.sources.webrtc.relay import Relay
from server.sources.webrtc.side_links import Audience, Speaker

Purpose = Literal["watch", "talk", "listen"]

MAX_VIEWERS = 8


@dataclass(frozen=True)
class Guest:
    purpose: Purpose
    digest: str  # of the credential that let them in
    link: Audience | Speaker
    lifetime: asyncio.Task[None]


@dataclass
class Room:
    voice: Relay = field(default_factory=lambda: Relay("audio"))
    guests: dict[str, Guest] = field(default_factory=dict)

    def talkback(self) -> list[Guest]:
        return [guest for guest in self.guests.values() if guest.purpose != "watch"]

    def end_talkback(self) -> None:
        for guest in self.talkback():
            guest.link.hang_up()


class Rooms:
    def __init__(self, leases: Leases, ports: MediaPorts) -> None:
        self._leases, self._ports = leases, ports
        self._rooms: dict[str, Room] = {}

    async def join(
        self,
        session_id: str,
        purpose: Purpose,
        digest: str,
        offer: str,
        stream: Sequence[Relay] = (),
    ) -> tuple[str, str]:
        """The guest's id and the SDP answer. One talks and one listens: the last who came."""
        room = self._rooms.setdefault(session_id, Room())
        others = [guest for guest in room.guests.values() if guest.purpose == purpose]
        if len(others) >= MAX_VIEWERS:
            raise MienError("too_many_viewers", f"{MAX_VIEWERS} are connected already. Close one.")
        link = (
            Speaker(room.voice, self._ports, session_id)
            if purpose == "talk"
            else Audience(stream or [room.voice], self._ports, session_id)
        )
        guest_id = new_id("peer")
        lifetime = asyncio.create_task(self._hold(session_id, guest_id, link))
        room.guests[guest_id] = Guest(purpose, digest, link, lifetime)
        if purpose != "watch":
            self._leases.keep(TALKBACK + session_id, room.end_talkback)
        try:
            answer = await link.answer(offer)
        except BaseException:
            link.hang_up()
            raise
        for other in others if purpose != "watch" else ():
            other.link.hang_up()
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
            guest.link.hang_up()
        await asyncio.shield(asyncio.gather(*(guest.lifetime for guest in leaving)))

    def guests(self) -> list[tuple[str, Guest]]:
        """Each with its session's id."""
        return [(key, guest) for key, room in self._rooms.items() for guest in room.guests.values()]

    async def _hold(self, session_id: str, guest_id: str, link: Audience | Speaker) -> None:
        try:
            await link.until_gone()
            await link.close()
        finally:
            room = self._rooms[session_id]
            del room.guests[guest_id]
            if not room.talkback():
                self._leases.let_lapse(TALKBACK + session_id)
            if not room.guests:
                del self._rooms[session_id]
