"""Which origin a request seems to have come to, and which other origins' pages may be answered."""

from collections.abc import Collection

from starlette.datastructures import URL, Headers, MutableHeaders
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from server.network_settings import is_loopback, with_port

ORIGIN_CHECK = "/origin-check"
# For OpenAPI: `OtherOrigins` answers that path itself, so it has no route.
_ALLOWED = {
    "type": "object",
    "properties": {"allowed": {"type": "boolean"}},
    "required": ["allowed"],
}
ORIGIN_CHECK_OPERATION = {
    "operationId": "check_origin",
    "tags": ["health"],
    "summary": "Tell whether pages of the request's origin may use the API",
    "security": [],
    "responses": {
        "200": {"description": "The answer.", "content": {"application/json": {"schema": _ALLOWED}}}
    },
}


class OwnOrigin:
    """Sets the origin of a request, and so that of every link in its answer.

    Whoever sends a request chooses its Host header, so that alone is not believed.
    """

    def __init__(self, app: ASGIApp, public_url: str | None) -> None:
        self._app = app
        self._public = public_url and URL(public_url)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            if self._public:
                scope["scheme"] = self._public.scheme
                MutableHeaders(scope=scope)["host"] = self._public.netloc
            elif not _is_host_trusted(scope):
                MutableHeaders(scope=scope)["host"] = with_port(*scope["server"])
        await self._app(scope, receive, send)


class OtherOrigins:
    """Opens the API to pages of the allowed origins, and the scripts to every page.

    To a script, a refused origin looks like a server that is down. So any page may load the
    overlay element, which can then ask `ORIGIN_CHECK` which of the two it is.
    """

    def __init__(self, app: ASGIApp, allowed: Collection[str]) -> None:
        self._api = CORSMiddleware(
            app,
            allow_origins=allowed,
            allow_methods=("GET", "POST", "PUT", "DELETE", "OPTIONS"),
            allow_headers=("Authorization", "Content-Type"),
            expose_headers=("Location", "Retry-After", "Link"),
        )
        self._scripts = CORSMiddleware(app, allow_origins=["*"])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope.get("path", "")
        answer: ASGIApp = self._api
        if path.startswith("/static/"):
            answer = self._scripts
        elif path == ORIGIN_CHECK and scope.get("method") == "GET":
            # A browser names no origin in a GET to the page's own.
            origin = Headers(scope=scope).get("origin")
            is_allowed = origin is None or self._api.is_allowed_origin(origin)
            headers = {"Access-Control-Allow-Origin": "*"}
            answer = JSONResponse({"allowed": is_allowed}, headers=headers)
        await answer(scope, receive, send)


def _is_host_trusted(scope: Scope) -> bool:
    """Whether the Host header can be believed. Only a trusted proxy can make the scheme https."""
    return scope["scheme"] == "https" or is_loopback(URL(scope=scope).hostname)
