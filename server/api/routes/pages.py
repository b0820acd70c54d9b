"""The pages and their scripts."""

from collections.abc import Callable
from pathlib import Path
from string import Template

from fastapi import APIRouter
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles

import client
from server.network_settings import NetworkSettings

STATIC = Path(client.__file__).parent / "static"

# The server sends these with every response.
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data: blob:; media-src 'self' blob:; "
        "object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Permissions-Policy": (
        "camera=(self), microphone=(self), display-capture=(self), geolocation=()"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}

router = APIRouter(include_in_schema=False)


def headers_for(settings: NetworkSettings) -> dict[str, str]:
    if (settings.public_url or "").startswith("https:"):
        return {**HEADERS, "Strict-Transport-Security": "max-age=31536000"}  # a year
    return HEADERS


def _page(title: str, script: str) -> Callable[[], HTMLResponse]:
    """The route of one page. Every page is the same frame, which its script fills."""
    frame = Template((STATIC / "page.html").read_text(encoding="utf-8"))
    return lambda: HTMLResponse(frame.substitute(place=title, script=script))


router.get("/")(_page("Console", "console/main.js"))
router.get("/call")(_page("Identity check", "call/main.js"))
router.get("/enrol")(_page("Enrolment", "enrol/main.js"))
router.get("/watch")(_page("Session", "session/main.js"))
router.get("/docs")(_page("API reference", "docs/main.js"))


def static_files() -> StaticFiles:
    return StaticFiles(directory=STATIC)
