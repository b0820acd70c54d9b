"""The route on which a meeting bot sends a caller's pictures and sound."""

import asyncio
import logging
import time

from fastapi import APIRouter, WebSocket
from pydantic import ValidationError
from websockets import CloseCode

from common.errors import MienError
from server.api.errors import invalid_fields
from server.api.routes.media import start_call
from server.api.sockets import Greeting, accepted, allow_media, greet
from server.calls.registry import SILENCE_LIMIT_SECONDS
from server.network_settings import NetworkSettings
from server.runtime import Injected
from server.sources.websocket.source import SocketSource
from server.sources.websocket.wire import Format

log = logging.getLogger(__name__)
router = APIRouter(prefix="/v1/sessions/{session_id}")


@router.websocket("/media")
async def receive_media(socket: WebSocket, session_id: str, services: Injected) -> None:
    async with accepted(socket):
        greeting, _ = await greet(socket, ("caller",), session_id)
        _require_allowed_origin(socket, services.settings)
        source = SocketSource(socket, _format_in(greeting))
        async with start_call(socket, services, session_id, source) as call:
            allow_media(socket)
            await socket.send_json({"type": "ready"})
            await asyncio.wait([call.receiving])
            silence = time.monotonic() - call.worker.last_arrival
            # Only then may the sender connect again, so it is not told sooner.
            await asyncio.shield(call.lifetime)
        if source.refusal:
            log.info("Refused the media of session %s: %s", session_id, source.refusal.code)
            raise source.refusal
        if silence >= SILENCE_LIMIT_SECONDS:
            cause = f"No media came for {SILENCE_LIMIT_SECONDS:g} s."
            raise MienError("request_timeout", f"{cause} Connect again when there is some.")
        is_stopping = services.calls.is_draining
        await socket.close(CloseCode.SERVICE_RESTART if is_stopping else CloseCode.NORMAL_CLOSURE)


def _require_allowed_origin(socket: WebSocket, settings: NetworkSettings) -> None:
    """CORS does not cover a WebSocket, and a page that is not listed would escape consent."""
    origin = socket.headers.get("origin")
    if origin is None or origin in (settings.public_url, *settings.allowed_origins):
        return
    if origin.partition("://")[2] != socket.headers.get("host"):
        raise MienError(
            "forbidden",
            "Pages of this origin may not send media. Add it to MIEN_ALLOWED_ORIGINS. A program "
            "should send no Origin header.",
        )


def _format_in(greeting: Greeting) -> Format:
    try:
        return Format.model_validate(greeting.model_extra)
    except ValidationError as error:
        raise invalid_fields([{**x, "loc": ("body", *x["loc"])} for x in error.errors()]) from error
