"""Assembles the web application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import metadata

from fastapi import FastAPI

from server.routes import errors, events, health, pages, people, sessions, whip
from server.services import Services
from server.workspace import Workspace


def create_app(workspace: Workspace) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[dict[str, Services]]:
        services = Services(workspace)
        async with services.running():
            yield {"services": services}

    app = FastAPI(
        title="mien",
        version=metadata.version("mien"),
        lifespan=lifespan,
        docs_url=None,  # FastAPI's own pages load from a CDN
        redoc_url=None,
        responses={"4XX": {"model": errors.ErrorBody}},
    )
    errors.install(app)
    for module in (people, sessions, whip, events, health, pages):
        app.include_router(module.router)
    app.mount("/static", pages.static_files())
    return app
