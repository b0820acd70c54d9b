"""What a second of a call costs PostgreSQL. `pytest -m slow -s` prints the figures.

One replica's calls store real events in real time, and another replica hears each of them. Any
further replicas only listen, as those of a fleet do for sessions of their own.
"""

import asyncio
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest

from detector.features import Features
from server.fleet.bus import bus_of
from server.fleet.leases import CALL, Leases
from server.sessions.feed import Feed
from server.sessions.store import SessionRequest
from server.settings import load_settings
from server.workspace import Workspace
from streaming.pipeline import RECORDING, Pipeline

CALLS, SECONDS = 12, 15
COUNTS = """
SELECT pg_snapshot_xmax(pg_current_snapshot())::text::int, pg_current_wal_insert_lsn() - '0/0',
    pg_total_relation_size('events') + pg_total_relation_size('traces'),
    (SELECT count(*) FROM events) + (SELECT count(*) FROM traces)
"""


def cpu_seconds(postgres):
    """From the scheduler's own count: a listener uses less than one tick of the usual one."""
    total = 0
    for process in psutil.Process(postgres.process.pid).children():
        with suppress(OSError):  # it has just ended
            total += int(Path(f"/proc/{process.pid}/schedstat").read_text().split()[0])
    return total / 1e9


@pytest.mark.slow
@pytest.mark.skipif(not Path("/proc/self/schedstat").exists(), reason="needs Linux")
@pytest.mark.parametrize(("person", "replicas"), [("owner", 2), ("owner", 80), (None, 2)])
def test_a_second_of_a_call_is_two_rows(
    enrolled_on_postgres, postgres, tmp_path, examiner, seconds, person, replicas
):
    import psycopg

    shared = enrolled_on_postgres()
    url, stored = shared["database_url"], Workspace(load_settings(home=tmp_path, **shared))
    wanted = SessionRequest(profile_id=person and stored.find_profile(person).id)
    ids = [stored.sessions.create(wanted).id for _ in range(CALLS)]
    scored = Pipeline(RECORDING, examiner).run_features(Features.join(seconds["owner"]))[3]
    leases = Leases(stored.database)
    lifecycle = stored.lifecycle.of_calls_on(leases.replica)

    async def renew():
        while True:
            await leases.renew()

    async def call(session_id, feed):
        await asyncio.sleep(ids.index(session_id) / CALLS)
        with feed.subscribe(session_id) as inbox:
            assert await inbox.get() is None
            for _ in range(SECONDS):
                due = time.monotonic() + 1
                await asyncio.to_thread(lifecycle.record, session_id, 1, scored)
                assert await inbox.get()
                await asyncio.sleep(due - time.monotonic())

    async def run():
        for session_id in ids:
            await leases.take(CALL + session_id)
            leases.keep(CALL + session_id)
            lifecycle.go_live(session_id)
        own, other = bus_of(stored.database), bus_of(stored.database)
        own.listen(leases.replica, lambda _: None)
        stored.journal.announce, feed = Feed(own).announce, Feed(other)
        work = [asyncio.create_task(job) for job in (own.run(), other.run(), renew())]
        counts = postgres.sql(COUNTS, url)[0]
        await asyncio.sleep(1)
        before = [*counts, cpu_seconds(postgres)]
        await asyncio.gather(*(call(session_id, feed) for session_id in ids))
        cpu = cpu_seconds(postgres)
        after = [*postgres.sql(COUNTS, url)[0], cpu]
        connections = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'mien'"
        print(f"\n{postgres.sql(connections)[0][0] - 1} connections of the calls' replica")
        for task in work:
            task.cancel()
        await asyncio.gather(*work, return_exceptions=True)
        return [float(b - a) / (CALLS * SECONDS) for a, b in zip(before, after, strict=True)]

    with ExitStack() as stack:
        stack.callback(stored.database.kw["bind"].dispose)
        for _ in range(replicas - 2):
            stack.enter_context(psycopg.connect(url, autocommit=True)).execute("LISTEN others")
        commits, log, kept, rows, cpu = asyncio.run(run())
    print(
        f"{replicas} replicas, {person or 'first contact'}, a call-second: {commits:.2f} commits, "
        f"{rows:.0f} rows, {kept:.0f} B kept, {log:.0f} B of WAL, {1000 * cpu:.2f} ms of CPU"
    )
    assert rows == 2 and commits < 2.5
