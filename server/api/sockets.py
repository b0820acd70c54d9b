"""What every WebSocket shares: the limit on its messages, its greeting, and its refusals."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any

from fastapi import WebSocket, WebSocketDisconnect
from pydantic import BaseModel, ConfigDict, ValidationError
from uvicorn.protocols.utils import ClientDisconnected
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets import CloseCode, Frame, Request

from common.errors import MienError
from server.api.errors import explain, status_of
from server.api.quotas import quotas_of
from server.network_settings import MAX_MESSAGE_BYTES
from server.sources.limits import PACKET_CORES, Allowance, TooMuch, charged_to
from server.tables import Credential, Role
from server.telemetry.faults import MACHINE_FAULTS

FRAME_HEADER_BYTES = 8  # of a small message from a client
_ALLOW_MEDIA = "mien.allow_media"


class Greeting(BaseModel):
    model_config = ConfigDict(extra="allow")

    token: str


class LimitedProtocol(WebSocketsSansIOProtocol):
    """Takes only small messages, until a route calls `allow_media`.

    uvicorn has one limit for all sockets, which must be that of a picture. Without this, anyone
    could make the server hold so much for each of thousands of sockets.
    """

    _cpu: Allowance | None = None  # once media is allowed
    _unfinished = 0  # bytes since the last whole message

    def data_received(self, data: bytes) -> None:
        if self._cpu:
            try:
                with charged_to(self._cpu):
                    return super().data_received(data)
            except TooMuch:
                return self._fail(CloseCode.POLICY_VIOLATION, "too many fragments or pings")
        self._unfinished += len(data) if self.handshake_initiated else 0
        if self._unfinished > MAX_MESSAGE_BYTES + FRAME_HEADER_BYTES:
            cause = f"over {MAX_MESSAGE_BYTES} bytes, and the socket is not ready for media"
            return self._fail(CloseCode.MESSAGE_TOO_BIG, cause)
        super().data_received(data)

    def handle_connect(self, event: Request) -> None:
        super().handle_connect(event)
        if not self.close_sent:
            self.scope["extensions"][_ALLOW_MEDIA] = {"allow": self._allow_media}

    def send_receive_event_to_app(self) -> None:
        super().send_receive_event_to_app()
        self._note_whole_frame()

    def handle_ping(self) -> None:
        super().handle_ping()
        self._note_whole_frame()

    def handle_pong(self, event: Frame) -> None:
        super().handle_pong(event)
        self._note_whole_frame()

    async def send(self, message: Any) -> None:
        if self.transport.is_closing():  # uvicorn would take it for the application's mistake
            raise ClientDisconnected
        await super().send(message)

    def _note_whole_frame(self) -> None:
        if not self.frames:  # a ping may come between the fragments of a message
            self._unfinished = 0

    def _allow_media(self) -> None:
        self._cpu = Allowance(PACKET_CORES)

    def _fail(self, code: int, reason: str) -> None:
        self.conn.fail(code, reason)
        self.transport.write(b"".join(self.conn.data_to_send()))
        self.close_sent = True
        self.transport.close()


def allow_media(socket: WebSocket) -> None:
    """From now on the socket's messages may be as large as a picture."""
    socket.scope["extensions"][_ALLOW_MEDIA]["allow"]()


@asynccontextmanager
async def accepted(socket: WebSocket) -> AsyncIterator[None]:
    """A refusal in the block is sent as an error object, and a close code of 4000 + its status."""
    await socket.accept()
    with suppress(WebSocketDisconnect, TimeoutError):
        try:
            yield
        except (MienError, *MACHINE_FAULTS) as fault:
            error = explain(fault)
            await socket.send_json(error.body())
            await socket.close(4000 + status_of(error))


async def greet(
    socket: WebSocket, roles: tuple[Role, ...], session_id: str
) -> tuple[Greeting, Credential]:
    """Reads the first message, and admits its token as that of a request."""
    greeting = await _read_greeting(socket)
    credentials = socket.state.services.credentials
    authorise = partial(credentials.authorise, greeting.token, roles, session_id)
    who = await asyncio.to_thread(quotas_of(socket).admit, socket, greeting.token, authorise)
    return greeting, who


async def _read_greeting(socket: WebSocket) -> Greeting:
    waiting = quotas_of(socket).ungreeted
    deadline = asyncio.timeout(None)
    waiting.enter(dismiss := partial(deadline.reschedule, 0))
    try:
        async with deadline:
            message = await socket.receive()
        if message["type"] == "websocket.disconnect":
            raise WebSocketDisconnect
        return Greeting.model_validate_json(message.get("text") or "")
    except (TimeoutError, ValidationError) as error:
        raise MienError("unauthorized", 'Send {"token": "…"} as the first message.') from error
    finally:
        waiting.leave(dismiss)
