"""The pages and their scripts."""

from pathlib import Path

from fastapi import APIRouter
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

import client

STATIC = Path(client.__file__).parent / "static"

# The server sends these with every response.
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data: blob:; media-src 'self' blob:; "
        "frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}

router = APIRouter(include_in_schema=False)


@router.get("/")
async def console() -> FileResponse:
    return FileResponse(STATIC / "index.html")


@router.get("/call")
async def caller_page() -> FileResponse:
    return FileResponse(STATIC / "call.html")


@router.get("/watch")
async def viewer_page() -> FileResponse:
    return FileResponse(STATIC / "watch.html")


def static_files() -> StaticFiles:
    return StaticFiles(directory=STATIC)
