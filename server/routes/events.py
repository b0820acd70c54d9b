"""The WebSocket of a session's events."""

import asyncio
from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Query, WebSocket, WebSocketDisconnect
from pydantic import BaseModel, ValidationError

from detector.errors import MienError
from server.routes.access import may_see_scores
from server.routes.errors import status_of
from server.services import Injected, Services
from server.tables import CallSession, Role

GREETING_SECONDS = 5
CALLERS_FIELDS = ("seq", "at", "type", "state", "window", "code", "message")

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
    with suppress(WebSocketDisconnect):
        try:
            token = await _read_token(socket)
            await _relay(socket, services, session_id, token, after)
        except MienError as error:
            await socket.send_json(error.body())
            await socket.close(4000 + status_of(error))


async def _read_token(socket: WebSocket) -> str:
    try:
        message = await asyncio.wait_for(socket.receive(), GREETING_SECONDS)
        if message["type"] == "websocket.disconnect":
            raise WebSocketDisconnect
        return Greeting.model_validate_json(message.get("text") or "").token
    except (TimeoutError, ValidationError) as error:
        raise MienError("unauthorized", 'Send {"token": "…"} as the first message.') from error


async def _relay(
    socket: WebSocket, services: Services, session_id: str, token: str, after: int
) -> None:
    with services.feed.subscribe(session_id) as news:
        left = asyncio.create_task(_until_disconnect(socket))
        left.add_done_callback(lambda _: news.set())
        try:
            while not left.done():
                news.clear()
                session, role, events = await asyncio.to_thread(
                    _read, services, session_id, token, after
                )
                for event in events:
                    after = event["seq"]
                    if may_see_scores(role, session):
                        await socket.send_json(event)
                    elif event["type"] != "score":
                        await socket.send_json(
                            {key: event[key] for key in CALLERS_FIELDS if key in event}
                        )
                if after >= session.last_seq:
                    if session.state == "completed":
                        return await socket.close()
                    await news.wait()
        finally:
            left.cancel()


def _read(
    services: Services, session_id: str, token: str, after: int
) -> tuple[CallSession, Role, list[dict[str, Any]]]:
    # Checked on every read, so that a token that was replaced or has expired hears no more.
    role = services.credentials.authorise(token, {"key", "viewer", "caller"}, session_id)
    return services.sessions.get(session_id), role, services.sessions.events(session_id, after)


async def _until_disconnect(socket: WebSocket) -> None:
    while (await socket.receive())["type"] != "websocket.disconnect":
        pass
