"""The scoring pool, on a real Ray."""

import asyncio
import json
import re
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from ipaddress import ip_address

import httpx
import numpy as np
import psutil
import pytest

from common.errors import MienError
from detector.runners.self_check import fixed_inputs
from server.auth.keyring import Keyring
from server.inference.pool import wire
from server.inference.pool.client import PoolLink
from server.settings import load_settings
from streaming.synthetic import OWNER
from tests.fixtures.hosts import Network
from tests.fixtures.ray_pool import running_pool
from tests.server.fixtures.calling import complete, connected
from tests.server.fixtures.scraping import scrape
from tests.support import PATIENCE_SECONDS, Mien, wait_for

pytestmark = pytest.mark.slow

SECRET = "the secret that a fleet shares, 32 or more characters"
KEY = Keyring(load_settings(secret_key=SECRET)).pool_key


@pytest.fixture(scope="module")
def pool(tmp_path_factory, models):
    with running_pool(tmp_path_factory.mktemp("pool"), MIEN_SECRET_KEY=SECRET) as running:
        yield running


@pytest.fixture
def link_to(models):
    """These links outwait a busy machine."""
    return lambda url, key=KEY, models=models: closing(PoolLink(url, key, models, 30))


@pytest.fixture(scope="module")
def windows(checkpoint):
    inputs = fixed_inputs(checkpoint.sizes, rows=6)["scorer"]
    return [{name: x[row : row + 1] for name, x in inputs.items()} for row in range(6)]


def answers(link):
    with suppress(MienError):
        return link.probe()


def is_loopback(address):
    return ip_address(address.removeprefix("::ffff:")).is_loopback


def test_windows_that_come_together_each_get_the_local_score(pool, link_to, windows, runner):
    with link_to(pool.url) as link, ThreadPoolExecutor(len(windows)) as callers:
        for window, errors in zip(windows, callers.map(link.score, windows), strict=True):
            assert np.array_equal(errors, runner.run("scorer", **window)[0])


def test_another_secret_or_checkpoint_is_refused(pool, link_to, models):
    other = replace(models, checkpoint=replace(models.checkpoint, id="0123456789abcdef"))
    for code, odd in {
        "pool_secret": {"key": bytes(64)},
        "pool_checkpoint": {"models": other},
    }.items():
        with link_to(pool.url, **odd) as link, pytest.raises(MienError) as refusal:
            link.probe()
        assert refusal.value.code == code


def test_a_worker_takes_one_sealed_window_and_nothing_else(pool, windows, models):
    scorer, window = wire.scorer_name(models), windows[0]
    short = {**window, "valid": window["valid"][:, :9]}
    bodies = {
        b"": 401,
        b"plain words": 401,
        bytes(300_000): 413,
        wire.seal(KEY, short, scorer.encode()): 422,
        wire.seal(KEY, window, scorer.encode()): 200,
    }
    with httpx.Client(base_url=pool.url, headers={wire.SCORER_HEADER: scorer}) as http:
        assert [http.post(wire.PATH, content=x).status_code for x in bodies] == [*bodies.values()]


def test_ray_keeps_to_loopback(pool):
    sockets = [socket for process in pool.processes() for socket in process.net_connections()]
    assert sockets
    assert [socket for socket in sockets if not is_loopback(socket.laddr.ip)] == []


def test_doctor_names_what_is_wrong(pool, tmp_path):
    mien = Mien(tmp_path, MIEN_POOL_URL=pool.url, COLUMNS="300")
    assert wire.other_secret().message in mien.run("doctor", expect=2).stdout


def test_a_second_pool_cannot_take_the_same_port(pool, tmp_path):
    port = httpx.URL(pool.url).port
    refused = Mien(tmp_path, MIEN_SECRET_KEY=SECRET).run("pool", "--port", port, expect=2)
    assert f"port {port}" in refused.stderr


def test_the_pool_makes_no_secret_of_its_own(tmp_path):
    assert "MIEN_SECRET_KEY" in Mien(tmp_path).run("pool", expect=2).stderr
    assert not (tmp_path / "secret.key").exists()


def test_ray_aims_at_no_other_host_and_leaves_nothing_behind(tmp_path, link_to):
    if not shutil.which("strace"):
        pytest.skip("needs strace")
    trace = tmp_path / "trace"
    calls = "trace=connect,sendto,sendmsg,sendmmsg"
    prefix = ["strace", "-f", "--seccomp-bpf", "-s0", "-e", calls, "-o", trace]
    with (
        Network() as network,
        network.host("pool").entered(),
        running_pool(tmp_path, prefix=prefix, MIEN_SECRET_KEY=SECRET) as pool,
        link_to(pool.url) as link,
    ):
        link.probe()
        processes = pool.processes()
        processes[1].terminate()
        assert psutil.wait_procs(processes, 60)[1] == []
    addresses = re.findall(r'(?:inet_addr\(|AF_INET6, )"(.*?)"', trace.read_text())
    assert addresses
    assert all(map(is_loopback, addresses))


def test_load_brings_another_worker(tmp_path, link_to):
    if psutil.cpu_count() < 2:
        pytest.skip("needs two cores")
    enough = threading.Event()

    def load():
        while not enough.is_set():
            answers(link)

    with (
        running_pool(tmp_path, "--max-workers", 2, MIEN_SECRET_KEY=SECRET) as pool,
        link_to(pool.url) as link,
        ThreadPoolExecutor(4) as callers,
    ):
        assert len(pool.workers()) == 1
        try:
            for _ in range(4):
                callers.submit(load)
            wait_for(lambda: len(pool.workers()) == 2)
        finally:
            enough.set()


def test_it_goes_onto_a_cluster_that_is_running(tmp_path, link_to):
    access = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": "a token"}
    with running_pool(tmp_path, MIEN_SECRET_KEY=SECRET[::-1], **access) as pool:
        operator = Mien(tmp_path, RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", **access)
        options = "--address", pool.ray_address, "--port", httpx.URL(pool.url).port
        done = operator.run("pool", *options, expect=0, MIEN_SECRET_KEY=SECRET)
        assert f"MIEN_POOL_URL={pool.url}" in done.stdout
        with link_to(pool.url) as link:
            wait_for(lambda: answers(link))


@pytest.mark.parametrize("lost", ["worker", "pool"])
def test_a_loss_gives_inconclusive_and_then_scores_again(mien, clip, tmp_path, lost):
    secret = {"MIEN_SECRET_KEY": (mien.home / "secret.key").read_text().strip()}
    video = clip(OWNER, 20)

    def genuine(event):
        return event["type"] == "score" and event["verdict"] == "genuine"

    def skipped(event):
        return (event.get("code"), event["verdict"]) == ("overloaded", "inconclusive")

    with ExitStack() as stack:
        pool = stack.enter_context(running_pool(tmp_path / "pool", **secret))
        mien.environment |= {"MIEN_POOL_URL": pool.url, "MIEN_CHECKS_OFF": "replay"}
        del mien.environment["MIEN_MAX_LAG_SECONDS"]  # a silent worker is to be given up
        server = stack.enter_context(mien.serve())
        session = server.new_session()
        events = stack.enter_context(server.subscribe(session["id"], session["viewer_token"]))

        def until(wanted):
            arriving = (json.loads(events.recv(PATIENCE_SECONDS)) for _ in range(PATIENCE_SECONDS))
            assert any(map(wanted, arriving))

        def lose_and_regain():
            until(genuine)
            if lost == "worker":
                # One that is only killed may be replaced before the next window.
                (worker := pool.workers()[0]).suspend()
                until(skipped)
                worker.kill()
            else:
                for process in pool.processes()[1:]:
                    process.kill()
                until(skipped)
                assert pool.process.wait(PATIENCE_SECONDS) == 2
                wait_for(lambda: scrape(server)["mien_pool_up"] == 0)
                port = httpx.URL(pool.url).port
                stack.enter_context(running_pool(tmp_path / "again", "--port", port, **secret))
            until(genuine)

        async def call():
            meanwhile = asyncio.create_task(asyncio.to_thread(lose_and_regain))
            while not meanwhile.done():
                async with connected(server, session, video) as playback:
                    playing = asyncio.create_task(playback.play())
                    await asyncio.wait([playing, meanwhile], return_when="FIRST_COMPLETED")
                    playing.cancel()
            await meanwhile

        asyncio.run(call())
        assert complete(server, session)["verdict"] != "suspect"
        metrics = scrape(server)
        assert metrics["mien_pool_up"] == 1
        assert metrics["mien_skipped_windows_total"] > 0
        assert 'mien_stage_requests_total{stage="scorer"}' not in metrics
