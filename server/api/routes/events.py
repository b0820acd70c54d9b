"""The WebSocket of a session's events."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, WebSocket, WebSocketDisconnect
from pydantic import BaseModel, ValidationError

from common.errors import MienError
from server.api.access import may_see_scores
from server.api.errors import explain, status_of
from server.api.quotas import quotas_of
from server.auth.credentials import PARTIES
from server.services import Injected
from server.sessions.feed import Inbox, Notice
from server.tables import ENDED, CallSession
from server.telemetry.faults import MACHINE_FAULTS
from server.workspace import Workspace

SUBSCRIBERS_A_SESSION = 256  # and as many again with the caller's token, which cannot take these
SEND_SECONDS = 10
RECHECK_SECONDS = 10  # for a key that was revoked, or a session ended, by another process

router = APIRouter()


class Greeting(BaseModel):
    token: str


@router.websocket("/v1/sessions/{session_id}/events")
async def subscribe(
    socket: WebSocket,
    session_id: str,
    services: Injected,
    after: Annotated[int, Query(ge=0, lt=2**31)] = 0,
) -> None:
    await socket.accept()
    with suppress(WebSocketDisconnect, TimeoutError):
        try:
            token = await _read_token(socket)
            stored = services.workspace
            quotas = quotas_of(socket)
            authorise = partial(stored.credentials.authorise, token, PARTIES, session_id)
            who = await asyncio.to_thread(quotas.admit, socket, token, authorise)
            subscriber = Subscriber(socket, stored, session_id, token, after)
            with (
                quotas.subscribers.take((session_id, who.role == "caller"), SUBSCRIBERS_A_SESSION),
                services.feed.subscribe(session_id) as inbox,
            ):
                await _unless_it_leaves(socket, asyncio.create_task(subscriber.follow(inbox)))
        except (MienError, *MACHINE_FAULTS) as fault:
            error = explain(fault)
            await socket.send_json(error.body())
            await socket.close(4000 + status_of(error))


@dataclass
class Subscriber:
    socket: WebSocket
    stored: Workspace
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
                session.state in ENDED or await self._pass_on(inbox)
            ):
                return await self.socket.close()

    async def _pass_on(self, inbox: Inbox) -> bool:
        """True after the last event. False when it is time to look at the store."""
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
        who = self.stored.credentials.authorise(self.token, PARTIES, self.session_id)
        session = self.stored.sessions.get(self.session_id)
        self.sees_scores = may_see_scores(who.role, session)
        return session, [*map(Notice.of, self.stored.sessions.events(self.session_id, self.after))]


async def _read_token(socket: WebSocket) -> str:
    lobby = quotas_of(socket).ungreeted
    deadline = asyncio.timeout(None)
    lobby.enter(dismiss := partial(deadline.reschedule, 0))
    try:
        async with deadline:
            message = await socket.receive()
        if message["type"] == "websocket.disconnect":
            raise WebSocketDisconnect
        return Greeting.model_validate_json(message.get("text") or "").token
    except (TimeoutError, ValidationError) as error:
        raise MienError("unauthorized", 'Send {"token": "…"} as the first message.') from error
    finally:
        lobby.leave(dismiss)


async def _unless_it_leaves(socket: WebSocket, following: asyncio.Task[None]) -> None:
    async def until_disconnect() -> None:
        while (await socket.receive())["type"] != "websocket.disconnect":
            pass

    leaving = asyncio.create_task(until_disconnect())
    try:
        await next(asyncio.as_completed([following, leaving]))
    finally:
        following.cancel()
        leaving.cancel()
        await asyncio.gather(following, leaving, return_exceptions=True)
