"""What replicas share, without their servers: the schema, keys, leases and the bus."""

import asyncio
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from subprocess import PIPE, Popen

import pytest
from sqlalchemy.exc import OperationalError

from common.errors import MienError
from server.auth.credentials import Credentials
from server.fleet import leases as leases_module
from server.fleet.leases import TERM, Leases
from server.fleet.rpc import ReplicaRpc
from server.runtime import bus_of
from server.services import Services
from server.settings import load_settings
from storage.database import connect

KEY = bytes(64)


@pytest.fixture
def database(database_url):
    opened = connect(database_url, KEY)
    yield opened
    opened.kw["bind"].dispose()


@pytest.fixture
def shared(postgres):
    opened = connect(postgres.new_url(), KEY)
    yield opened
    opened.kw["bind"].dispose()


@asynccontextmanager
async def running_bus(database):
    bus = bus_of(database)

    async def carry():
        while True:
            with suppress(OperationalError):
                await bus.run()

    task = asyncio.create_task(carry())
    async with asyncio.timeout(60):
        yield bus
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)


def refused(code):
    return pytest.raises(MienError, check=lambda error: error.code == code)


async def listening(bus, topic):
    bus.listen(topic, (heard := asyncio.Queue()).put_nowait)
    assert await heard.get() is None
    return heard


def test_replicas_that_start_together_make_one_schema(postgres):
    url = postgres.new_url()
    # Each is loaded and waiting before any may begin.
    program = "from storage.database import connect; print(); connect(input(), bytes(64))"
    command = [sys.executable, "-uc", program]
    starts = [Popen(command, stdin=PIPE, stdout=PIPE, text=True) for _ in range(3)]
    for start in starts:
        start.stdout.readline()
    for start in starts:
        print(url, file=start.stdin, flush=True)
    for start in starts:
        start.communicate()
    assert [start.returncode for start in starts] == [0] * 3
    assert postgres.sql("SELECT count(*) FROM canary", url) == [(1,)]


def test_the_first_key_is_made_once(database):
    credentials = Credentials(database, None)
    with ThreadPoolExecutor(6) as pool:
        keys = [*filter(None, pool.map(credentials.issue_first_key, "abcdef"))]
    assert len(keys) == len(credentials.valid_keys()) == 1


def test_a_shared_database_never_gets_a_secret_made_on_the_spot(postgres, tmp_path):
    url = postgres.new_url().replace("postgresql:", "postgres:")

    def open_with(secret):
        settings = load_settings(home=tmp_path, database_url=url, secret_key=secret)
        Services(settings).close()

    with pytest.raises(MienError, match="MIEN_SECRET_KEY"):
        open_with(None)
    assert not (tmp_path / "secret.key").exists()
    open_with("a" * 32)
    with refused("wrong_secret"):
        open_with("b" * 32)


def test_a_database_that_cannot_serve_says_why(postgres, monkeypatch):
    with pytest.raises(MienError, match="ENCODING 'UTF8'"):
        connect(postgres.new_url("ENCODING 'LATIN1' TEMPLATE template0"), KEY)
    with pytest.raises(MienError, match="postgresql://"):
        connect("mysql:///mien", KEY)
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(MienError, match=r"\[postgres\]"):
        connect(postgres.url("postgres"), KEY)


def test_a_lease_has_one_holder_who_learns_of_its_loss(database, travel, monkeypatch):
    monkeypatch.setattr(leases_module, "RENEW_EVERY_SECONDS", 0)
    replicas, lost = [Leases(database) for _ in range(5)], []

    async def run():
        [winner] = set(await asyncio.gather(*(leases.take("it") for leases in replicas)))
        holder, other, *_ = sorted(replicas, key=lambda leases: leases.replica != winner)
        holder.keep("it", lambda: lost.append("it"))
        for _ in range(3):
            travel(seconds=TERM.seconds - 1)
            await holder.renew()
            assert await other.take("it") == winner
        travel(seconds=TERM.seconds + 1)
        assert await other.holder("it") is None
        travel(hours=1)  # as when a laptop has slept
        assert not holder.clear_abandoned()
        assert await other.take("it") == other.replica and not lost
        await holder.renew()
        await holder.release("it")
        assert lost == ["it"] and await holder.holder("it") == other.replica

    asyncio.run(run())


def test_the_bus_carries_long_messages_in_order_and_only_a_replicas(shared):
    messages = [{"offer": "\0é" * size} for size in (1, 40_000, 737, 738)] * 2

    async def run():
        async with running_bus(shared) as sender, running_bus(shared) as receiver:
            heard, own = await listening(receiver, "a"), await listening(sender, "a")
            with shared.begin() as db:
                [channel] = sender._callbacks
                db.connection().exec_driver_sql(f"NOTIFY {channel}, '0:new:e30=.'")
            sender.send("another topic", "unheard")
            for message in messages:
                sender.send("a", message)
            assert [await heard.get() for _ in messages] == messages
            assert own.empty()

    asyncio.run(run())


def test_a_listener_that_was_cut_off_is_told_to_catch_up(shared, postgres):
    async def run():
        async with running_bus(shared) as sender, running_bus(shared) as receiver:
            heard, own = await listening(receiver, "a"), await listening(sender, "b")
            name = shared.kw["bind"].url.database
            postgres.sql(
                f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'"
            )
            assert [await heard.get(), await own.get()] == [None, None]
            sender.send("a", "after")
            assert await heard.get() == "after"

    asyncio.run(run())


def test_a_request_to_a_replica_gives_its_answer_or_its_error_or_gives_up(shared, travel):
    async def double(text):
        if not text:
            raise MienError("bad_offer", "It is empty.")
        return text * 2

    async def run():
        here, there, dead = Leases(shared), Leases(shared), Leases(shared)
        async with running_bus(shared) as own_bus, running_bus(shared) as other_bus:
            rpc = ReplicaRpc(own_bus, here, {"double": double})
            ReplicaRpc(other_bus, there, {"double": double})
            for topic in ("up", "and so is what was asked for before"):
                await asyncio.gather(listening(own_bus, topic), listening(other_bus, topic))
            await there.take("a")
            assert await rpc.run("a", double, "x") == "xx"
            with refused("bad_offer"):
                await rpc.run("a", double, "")
            waiting = asyncio.create_task(rpc.run_on(await dead.take("b"), "b", double, "x"))
            await asyncio.sleep(0)
            travel(seconds=TERM.seconds + 1)
            with refused("replica_unreachable"):
                await waiting

    asyncio.run(run())
