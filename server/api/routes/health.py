"""For a load balancer and for Prometheus. The probes need no credential."""

from typing import Literal

from fastapi import APIRouter, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse, PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel
from sqlalchemy import select
from sqlalchemy.exc import SQLAlchemyError

from common.errors import MienError
from server.api.access import allow
from server.api.gauges import exposition
from server.auth.credentials import STAFF
from server.runtime import Injected
from server.tables import Credential

router = APIRouter(tags=["health"])


class Health(BaseModel):
    status: Literal["ok", "ready"]


@router.get("/healthz")
async def probe_liveness() -> Health:
    """Tell whether the process answers."""
    return Health(status="ok")


@router.get("/readyz", response_model=Health)
def probe_readiness(services: Injected) -> JSONResponse:
    """Tell whether the server is ready for any request.

    A full server stays ready: if all were full, agents could reach none.
    """
    if services.calls.is_draining:
        return _not_ready("The server is stopping.")
    try:
        with services.database() as db:
            db.execute(select(Credential.role).limit(1))
    except SQLAlchemyError:
        return _not_ready("The database does not answer.")
    return JSONResponse({"status": "ready"})


@router.get("/readyz/calls", response_model=Health)
async def probe_room_for_a_call(services: Injected) -> JSONResponse:
    """Tell whether the server is ready, and has room for one more call."""
    if not (services.calls.has_room() or services.calls.is_draining):
        return _not_ready("The server is full.")
    return await run_in_threadpool(probe_readiness, services)


@router.get("/metrics", response_class=PlainTextResponse, dependencies=[allow("monitor", *STAFF)])
async def get_metrics(services: Injected) -> Response:
    """Get the metrics, in Prometheus's text format.

    They need a key: a forger who is the only caller could read their verdicts off the counts.
    """
    return Response(await exposition(services), media_type=CONTENT_TYPE_LATEST)


def _not_ready(why: str) -> JSONResponse:
    return JSONResponse(MienError("not_ready", why).body(), 503)
