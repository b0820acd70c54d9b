"""The pages, their scripts, and the words and the look that callers get."""

from collections.abc import Callable
from pathlib import Path
from string import Template
from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.responses import FileResponse, HTMLResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel

import client
from common.errors import MienError
from server.network_settings import NetworkSettings
from server.runtime import Injected

STATIC = Path(client.__file__).parent / "static"

# The server sends these with every response.
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data: blob:; media-src 'self' blob:; "
        "object-src 'none'; base-uri 'none'; form-action 'self'"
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


class Look(BaseModel):
    language: str
    words: dict[str, str]
    name: str | None
    colour: str | None
    has_logo: bool
    privacy_url: str | None


def headers_for(settings: NetworkSettings) -> dict[str, str]:
    if (settings.public_url or "").startswith("https:"):
        return {**HEADERS, "Strict-Transport-Security": "max-age=31536000"}  # a year
    return HEADERS


def _page(title: str, script: str) -> str:
    """Every page is the same frame, which its script fills."""
    frame = Template((STATIC / "page.html").read_text(encoding="utf-8"))
    return frame.substitute(place=title, script=script)


def _route(page: str, may_be_framed: bool) -> Callable[[Request], HTMLResponse]:
    def answer(request: Request) -> HTMLResponse:
        origins = request.state.services.settings.allowed_origins if may_be_framed else ()
        policy = "frame-ancestors " + " ".join(sorted(origins) or ["'none'"])
        return HTMLResponse(page, headers={"Content-Security-Policy": policy})

    return answer


PAGES = {
    "/": _page("Console", "console/main.js"),
    "/call": _page("Identity check", "call/main.js"),
    "/enrol": _page("Enrolment", "enrol/main.js"),
    "/watch": _page("Session", "session/main.js"),
    "/docs": _page("API reference", "docs/main.js"),
}
for path, content in PAGES.items():
    router.get(path)(_route(content, may_be_framed=path == "/call"))


@router.get("/look")
def get_look(services: Injected, languages: Annotated[str, Query(max_length=500)] = "") -> Look:
    """`languages` are the wishes, with commas between them."""
    settings = services.settings
    language = services.languages.choose(*languages.split(","))
    return Look(
        language=language,
        words=services.languages.words(language),
        name=settings.brand_name,
        colour=settings.brand_colour,
        has_logo=settings.brand_logo is not None,
        privacy_url=str(settings.privacy_url) if settings.privacy_url else None,
    )


@router.get("/logo")
def get_logo(services: Injected) -> FileResponse:
    if not (logo := services.settings.brand_logo):
        raise MienError("not_found", "This server has no logo.")
    return FileResponse(logo)


def static_files() -> StaticFiles:
    return StaticFiles(directory=STATIC)
