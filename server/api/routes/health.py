"""The probes for a load balancer, which need no credential, and the metrics for Prometheus."""

import asyncio
from collections.abc import Iterator
from datetime import datetime
from typing import Literal

from fastapi import APIRouter, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from psutil import Process
from pydantic import BaseModel
from sqlalchemy import func, select
from sqlalchemy.exc import SQLAlchemyError

from common.errors import MienError
from common.times import now
from profiles.tables import Profile
from server.api.access import allow
from server.auth.credentials import STAFF
from server.runtime import Injected, Runtime
from server.tables import Credential, Recording
from storage.database import Database
from storage.outbox import Message

router = APIRouter(tags=["health"])


class Health(BaseModel):
    status: Literal["ok", "ready"]


@router.get("/healthz")
async def probe_liveness() -> Health:
    """Tell whether the process answers."""
    return Health(status="ok")


@router.get("/readyz")
def probe_readiness(services: Injected) -> Health:
    """Tell whether the server is ready for any request.

    A full server stays ready: if all were full, agents could reach none.
    """
    if services.calls.is_draining:
        raise MienError("not_ready", "The server is stopping.")
    try:
        with services.database() as db:
            db.execute(select(Credential.role).limit(1))
    except SQLAlchemyError as error:
        raise MienError("not_ready", "The database does not answer.") from error
    return Health(status="ready")


@router.get("/readyz/calls")
async def probe_room_for_a_call(services: Injected) -> Health:
    """Tell whether the server is ready, and has room for one more call."""
    if not (services.calls.has_room() or services.calls.is_draining):
        raise MienError("not_ready", "The server is full.")
    return await run_in_threadpool(probe_readiness, services)


@router.get("/metrics", response_class=PlainTextResponse, dependencies=[allow("monitor", *STAFF)])
async def get_metrics(services: Injected) -> Response:
    """Get the metrics, in Prometheus's text format.

    They need a key: a forger who is the only caller could read their verdicts off the counts.
    """
    readings = _Readings(_of_this_process(services))
    readings += await asyncio.to_thread(list, _of_the_database(services.database))
    text = await asyncio.to_thread(lambda: generate_latest() + generate_latest(readings))
    return Response(text, media_type=CONTENT_TYPE_LATEST)


class _Readings(list[Metric]):
    """The gauges that are read at each scrape, as a collector."""

    def collect(self) -> list[Metric]:
        return self


def _of_this_process(services: Runtime) -> Iterator[Metric]:
    calls = services.calls
    lags = services.calls.lags()
    yield GaugeMetricFamily("mien_calls", "Calls that this process holds", len(lags))
    yield GaugeMetricFamily("mien_max_calls", "Calls that it may hold", calls.max_calls)
    yield GaugeMetricFamily("mien_has_room", "1 while it takes calls", calls.has_room())
    yield GaugeMetricFamily("mien_draining", "1 while it is stopping", calls.is_draining)
    yield GaugeMetricFamily("mien_lag_seconds", "Of the call furthest behind", max([0, *lags]))
    yield GaugeMetricFamily("mien_tasks", "Tasks on the event loop", len(asyncio.all_tasks()))
    yield GaugeMetricFamily("mien_threads", "Threads of the process", Process().num_threads())
    if services.pool:
        yield GaugeMetricFamily("mien_pool_up", "1 while the pool scores", services.pool.is_up)
    waiting = GaugeMetricFamily("mien_stage_waiting", "Requests in the scheduler", labels=["stage"])
    for network, requests in services.scheduler.waiting().items():
        waiting.add_metric([network], requests)
    yield waiting


def _of_the_database(database: Database) -> Iterator[Metric]:
    """Every replica gives the same figures."""
    with database() as db:
        queues = {"enrolment": Profile.pending_since, "recording": Recording.pending_since}
        for job, since in queues.items():
            pending = select(func.count(), func.min(since)).where(since.is_not(None))
            count, oldest = db.execute(pending).one()
            yield GaugeMetricFamily(f"mien_{job}s_waiting", "Those being worked on included", count)
            yield GaugeMetricFamily(f"mien_{job}_wait_seconds", "Of the oldest", _age(oldest))
        count, failing = db.execute(select(func.count(), func.count(Message.last_fault))).one()
        yield GaugeMetricFamily("mien_webhooks_waiting", "Messages not yet delivered", count)
        yield GaugeMetricFamily("mien_webhooks_failing", "Those of them that have failed", failing)


def _age(time: datetime | None) -> float:
    return (now() - time).total_seconds() if time else 0
