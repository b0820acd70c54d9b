"""What is read at each scrape: this process as it is now, and the queues in the database."""

import asyncio
from collections.abc import Iterator
from datetime import datetime

from prometheus_client import Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from psutil import Process
from sqlalchemy import func, select

from common.times import now
from profiles.tables import Profile
from server.runtime import Runtime
from storage.database import Database
from storage.outbox import Message


class _Readings(list[Metric]):
    def collect(self) -> list[Metric]:
        return self


async def exposition(services: Runtime) -> bytes:
    """All metrics, in Prometheus's text format."""
    readings = _Readings(_of_this_process(services))
    readings += await asyncio.to_thread(list, _of_the_database(services.database))
    return await asyncio.to_thread(lambda: generate_latest() + generate_latest(readings))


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
        since = Profile.pending_since
        pending = select(func.count(), func.min(since)).where(since.is_not(None))
        count, oldest = db.execute(pending).one()
        yield GaugeMetricFamily("mien_enrolments_waiting", "Those being worked on included", count)
        yield GaugeMetricFamily("mien_enrolment_wait_seconds", "Of the oldest", _age(oldest))
        count, failing = db.execute(select(func.count(), func.count(Message.last_fault))).one()
        yield GaugeMetricFamily("mien_webhooks_waiting", "Messages not yet delivered", count)
        yield GaugeMetricFamily("mien_webhooks_failing", "Those of them that have failed", failing)


def _age(time: datetime | None) -> float:
    return (now() - time).total_seconds() if time else 0
