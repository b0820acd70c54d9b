"""Hands a session's new events to its subscribers. One that misses any reads from the store."""

import asyncio
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

from server.fleet.bus import Bus
from server.sessions.events import callers_copy
from server.sessions.journal import Body
from server.tables import ENDED

WAITING_EVENTS = 16


@dataclass(frozen=True)
class Notice:
    """An event, written out once for everyone."""

    seq: int
    text: str
    callers_text: str | None
    is_last: bool

    @classmethod
    def of(cls, event: Body) -> "Notice":
        shown = callers_copy(event)
        callers = json.dumps(shown) if shown else None
        return cls(event["seq"], json.dumps(event), callers, event.get("state") in ENDED)


Inbox: TypeAlias = asyncio.Queue[Notice | None]  # None: look at the store again


class Feed:
    def __init__(self, bus: Bus | None = None) -> None:
        self._bus = bus or Bus()
        self._loop = asyncio.get_running_loop()
        self._inboxes: dict[str, set[Inbox]] = {}

    def announce(self, session_id: str, events: list[Body]) -> None:
        """Safe from any thread."""
        self._bus.send(session_id, events)
        for event in events if session_id in self._inboxes else ():
            self._loop.call_soon_threadsafe(self._deliver, session_id, Notice.of(event))

    def recheck(self, session_id: str) -> None:
        """Tokens were replaced, or the session is gone."""
        self._bus.send(session_id, None)
        self._deliver(session_id, None)

    @contextmanager
    def subscribe(self, session_id: str) -> Iterator[Inbox]:
        inbox: Inbox = asyncio.Queue(WAITING_EVENTS)
        inboxes = self._inboxes.setdefault(session_id, set())
        inboxes.add(inbox)
        self._bus.listen(session_id, partial(self._hear, session_id))
        try:
            yield inbox
        finally:
            inboxes.remove(inbox)
            if not inboxes:
                del self._inboxes[session_id]
                self._bus.ignore(session_id)

    def _hear(self, session_id: str, events: list[Body] | None) -> None:
        for notice in map(Notice.of, events) if events else [None]:
            self._deliver(session_id, notice)

    def _deliver(self, session_id: str, notice: Notice | None) -> None:
        for inbox in self._inboxes.get(session_id, ()):
            if inbox.full():  # the gap sends its reader to the store
                inbox.get_nowait()
            inbox.put_nowait(notice)
