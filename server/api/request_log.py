"""Counts every request by its route's template, and logs those that are refused."""

import json
import logging
import time
from contextlib import suppress

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from server.telemetry import metrics
from server.telemetry.logs import SESSION_ID

log = logging.getLogger(__name__)


class RequestLog:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        began = time.monotonic()
        status = 500
        code = "internal_error"  # unless it is answered

        async def noting(message: Message) -> None:
            nonlocal status, code
            if message["type"] == "http.response.start":
                status = message["status"]
                code = "other"
            elif status >= 400:
                with suppress(ValueError, LookupError):
                    code = json.loads(message["body"])["error"]["code"]
            await send(message)

        try:
            await self._app(scope, receive, noting)
        finally:
            _note(scope, status, code, time.monotonic() - began)


def _note(scope: Scope, status: int, code: str, seconds: float) -> None:
    """A client chooses its method and path, so only those of a route are used."""
    route = scope.get("route")
    is_known = scope["method"] in getattr(route, "methods", ())
    template = f"{scope['method']} {route.path}" if route and is_known else "other"
    metrics.HTTP_REQUESTS.labels(template, status).inc()
    metrics.HTTP_SECONDS.labels(template).observe(seconds)
    if status < 400 or template.startswith("GET /readyz"):
        return
    metrics.REFUSALS.labels(code).inc()
    if " /v1/" in template and status != 429:  # a flood must not fill the disk
        session = SESSION_ID.fullmatch(scope["path_params"].get("session_id", ""))
        path = template.replace("{session_id}", session[0]) if session else template
        log.info("Refused %s: %s", path, code, extra={"status": status, "code": code})
