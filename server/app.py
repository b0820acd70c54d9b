"""Assembles the web application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI

from detector.models import Models
from server.api import errors, origin
from server.api.openapi import DescribedApp
from server.api.quotas import Quotas
from server.api.request_log import RequestLog
from server.api.routes import (
    administration,
    enrolments,
    events,
    evidence,
    health,
    keys,
    media,
    media_socket,
    pages,
    profiles,
    review,
    sessions,
    setup_check,
    unattended,
)
from server.runtime import Runtime
from server.settings import Settings


def create_app(settings: Settings, models: Models) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[dict[str, object]]:
        services = Runtime(settings, models)
        async with services.running():
            yield {"services": services, "quotas": Quotas(settings.requests_per_minute)}

    app = DescribedApp(lifespan)
    errors.install(app)
    app.add_middleware(origin.OtherOrigins, allowed=settings.allowed_origins)
    app.add_middleware(origin.OwnOrigin, public_url=settings.public_url)
    app.add_middleware(RequestLog)  # the last is the outermost
    api = profiles, enrolments, sessions, setup_check, media, events, review, administration
    for module in (*api, unattended, evidence, keys, health, media_socket, pages):
        app.include_router(module.router)
    app.mount("/static", pages.static_files())
    return app
