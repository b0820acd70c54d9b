"""Sets the origin that a request seems to have come to, and so that of every link in its answer."""

from starlette.datastructures import URL, MutableHeaders
from starlette.types import ASGIApp, Receive, Scope, Send

from server.network_settings import is_loopback, with_port


class OwnOrigin:
    """Whoever sends a request chooses its Host header, so that alone is not believed."""

    def __init__(self, app: ASGIApp, public_url: str | None) -> None:
        self._app, self._public = app, public_url and URL(public_url)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            if self._public:
                scope["scheme"] = self._public.scheme
                MutableHeaders(scope=scope)["host"] = self._public.netloc
            elif not _host_is_vouched_for(scope):
                MutableHeaders(scope=scope)["host"] = with_port(*scope["server"])
        await self._app(scope, receive, send)


def _host_is_vouched_for(scope: Scope) -> bool:
    """mien speaks no TLS, so only a trusted proxy can have made the scheme https."""
    return scope["scheme"] == "https" or is_loopback(URL(scope=scope).hostname)
