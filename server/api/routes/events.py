"""A session's events: the stored ones as a list, and the live ones by WebSocket."""

import asyncio
import logging
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Annotated, Any

from fastapi import APIRouter, Query, WebSocket
from fastapi.responses import JSONResponse
from pydantic import Field

from server.api.access import allow, may_see_scores
from server.api.bodies import ListQuery
from server.api.quotas import quotas_of
from server.api.sockets import Greeting, accepted, greet
from server.auth.credentials import PARTIES
from server.runtime import Injected
from server.services import Services
from server.sessions.events import CallersEvent, Event, callers_copy
from server.sessions.feed import Inbox, Notice
from server.sessions.views import Listing
from server.tables import ENDED, CallSession, Credential

SUBSCRIBERS_A_SESSION = 256  # and as many again with the caller's token, which cannot take these
SEND_SECONDS = 10
RECHECK_SECONDS = 10  # for a key that was revoked, or a session ended, by another process

log = logging.getLogger(__name__)
router = APIRouter(prefix="/v1/sessions/{session_id}/events", tags=["events"])


_WEBSOCKET = {
    "description": "The WebSocket is open. Each of the server's messages is one of these, as JSON.",
    "x-first-message": Greeting.model_json_schema(),
    "x-messages": {
        "anyOf": [
            {"$ref": f"#/components/schemas/{name}"}
            for name in ("Event", "CallersEvent", "ErrorBody")
        ]
    },
}


class EventQuery(ListQuery):
    after: int = Field(default=0, ge=0, lt=2**31, description="Only events with a higher `seq`.")
    cursor: str | None = Field(default=None, pattern=r"^[0-9]{1,9}$")


@router.get("", response_model=Listing[Event] | Listing[CallersEvent], responses={101: _WEBSOCKET})
def list_events(
    who: Annotated[Credential, allow(*PARTIES)],
    session_id: str,
    query: Annotated[EventQuery, Query()],
    services: Injected,
) -> JSONResponse:
    """List a session's events, or follow them by WebSocket.

    The oldest comes first. While a call is connected there is one score or hint a second. A caller
    gets no scores and no verdicts, unless the session has `show_score_to_caller`.

    To follow the events, open a WebSocket on this path and send `{"token": "…"}` within 5 s. It
    takes only the parameter `after`. The stored events come first, then the live ones, and the
    socket closes after the last. A refusal is an error object, then a close code of 4000 plus the
    HTTP status. A subscriber that blocks a send for 10 s is dropped, and can resume with `after`.
    """
    events = _stored_events(services, session_id, max(query.after, int(query.cursor or 0)))
    if not may_see_scores(who.role, services.sessions.get(session_id)):
        events = filter(None, map(callers_copy, events))
    page = list(islice(events, query.limit))
    next_cursor = str(page[-1]["seq"]) if any(events) else None
    # They go out as they were stored. The models would add fields to those of an earlier version.
    return JSONResponse({"data": page, "next_cursor": next_cursor})


def _stored_events(services: Services, session_id: str, after: int) -> Iterator[dict[str, Any]]:
    """Reads them in batches, and only as far as they are taken."""
    while batch := services.sessions.events(session_id, after):
        yield from batch
        after = batch[-1]["seq"]


@router.websocket("")
async def subscribe(
    socket: WebSocket,
    session_id: str,
    services: Injected,
    after: Annotated[int, Query(ge=0, lt=2**31)] = 0,
) -> None:
    async with accepted(socket):
        greeting, who = await greet(socket, PARTIES, session_id)
        subscriber = Subscriber(socket, services, session_id, greeting.token, after)
        party = session_id, who.role == "caller"
        with (
            quotas_of(socket).subscribers.take(party, SUBSCRIBERS_A_SESSION),
            services.feed.subscribe(session_id) as inbox,
        ):
            log.debug("A %s follows session %s after event %d", who.role, session_id, after)
            await _until_disconnect(socket, asyncio.create_task(subscriber.follow(inbox)))


@dataclass
class Subscriber:
    """Sends a session's events to one socket, in order and with none missing."""

    socket: WebSocket
    services: Services
    session_id: str
    token: str
    after: int
    sees_scores: bool = False

    async def follow(self, inbox: Inbox) -> None:
        while True:
            session, notices = await asyncio.to_thread(self._read)
            for notice in notices:
                await self._send(notice)
            if self.after >= session.last_seq and (
                session.state in ENDED or await self._send_live(inbox)
            ):
                return await self.socket.close()

    async def _send_live(self, inbox: Inbox) -> bool:
        """Sends events as they come. True after the last; False when the store must be read."""
        until = asyncio.get_running_loop().time() + RECHECK_SECONDS
        while True:
            try:
                async with asyncio.timeout_at(until):
                    notice = await inbox.get()
            except TimeoutError:
                return False
            if notice is None or notice.seq > self.after + 1:
                return False
            if notice.seq > self.after:
                await self._send(notice)
            if notice.is_last:
                return True

    async def _send(self, notice: Notice) -> None:
        self.after = notice.seq
        if text := notice.text if self.sees_scores else notice.callers_text:
            async with asyncio.timeout(SEND_SECONDS):
                await self.socket.send_text(text)

    def _read(self) -> tuple[CallSession, list[Notice]]:
        who = self.services.credentials.authorise(self.token, PARTIES, self.session_id)
        session = self.services.sessions.get(self.session_id)
        self.sees_scores = may_see_scores(who.role, session)
        return session, [
            *map(Notice.of, self.services.sessions.events(self.session_id, self.after))
        ]


async def _until_disconnect(socket: WebSocket, following: asyncio.Task[None]) -> None:
    """Waits for the task, and cancels it if the client disconnects first."""

    async def disconnect() -> None:
        while (await socket.receive())["type"] != "websocket.disconnect":
            pass

    leaving = asyncio.create_task(disconnect())
    try:
        await next(asyncio.as_completed([following, leaving]))
    finally:
        following.cancel()
        leaving.cancel()
        await asyncio.gather(following, leaving, return_exceptions=True)
