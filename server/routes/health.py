"""For an orchestrator and for Prometheus. The probes need no credential and reveal nothing."""

import asyncio

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse, PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, Gauge, generate_latest
from psutil import Process
from sqlalchemy import select
from sqlalchemy.exc import SQLAlchemyError

from detector.errors import MienError
from server.routes.access import Staff
from server.services import Stored
from server.tables import Credential

router = APIRouter(tags=["health"])

TASKS = Gauge("mien_tasks", "Tasks on the event loop")
Gauge("mien_threads", "Threads of the process").set_function(Process().num_threads)


@router.get("/healthz")
async def alive() -> dict[str, str]:
    return {"status": "ok"}


@router.get("/readyz")
def ready(stored: Stored) -> JSONResponse:
    """The models are warm before the server listens, so this asks the database."""
    try:
        with stored.database() as db:
            db.execute(select(Credential.role).limit(1))
    except SQLAlchemyError:
        return JSONResponse(MienError("not_ready", "The database does not answer.").body(), 503)
    return JSONResponse({"status": "ready"})


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(_: Staff) -> Response:
    TASKS.set(len(asyncio.all_tasks()))
    return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)
