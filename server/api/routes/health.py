"""For a load balancer and for Prometheus. The probes need no credential."""

from fastapi import APIRouter, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse, PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST
from sqlalchemy import select
from sqlalchemy.exc import SQLAlchemyError

from common.errors import MienError
from server.api.access import allow
from server.auth.credentials import STAFF
from server.services import Injected
from server.tables import Credential
from server.telemetry.gauges import exposition

router = APIRouter(tags=["health"])


@router.get("/healthz")
async def alive() -> dict[str, str]:
    return {"status": "ok"}


@router.get("/readyz")
def ready(services: Injected) -> JSONResponse:
    """For any request. A full server stays ready: if all were full, agents could reach none."""
    if services.calls.is_draining:
        return _not_ready("The server is stopping.")
    try:
        with services.workspace.database() as db:
            db.execute(select(Credential.role).limit(1))
    except SQLAlchemyError:
        return _not_ready("The database does not answer.")
    return JSONResponse({"status": "ready"})


@router.get("/readyz/calls")
async def ready_for_a_call(services: Injected) -> JSONResponse:
    """Ready, and with room for one more call."""
    if not (services.calls.has_room() or services.calls.is_draining):
        return _not_ready("The server is full.")
    return await run_in_threadpool(ready, services)


@router.get("/metrics", response_class=PlainTextResponse, dependencies=[allow("monitor", *STAFF)])
async def metrics(services: Injected) -> Response:
    """Not for anyone: a forger who is the only caller could read their verdicts off the counts."""
    return Response(await exposition(services), media_type=CONTENT_TYPE_LATEST)


def _not_ready(why: str) -> JSONResponse:
    return JSONResponse(MienError("not_ready", why).body(), 503)
