"""What a window costs with a pool. `pytest -m slow -s` on this file prints the figures."""

import time
from contextlib import closing
from statistics import median, quantiles

import psutil
import pytest

from detector.runners.self_check import fixed_inputs
from server.auth.keyring import Keyring
from server.inference.pool import client, wire
from server.settings import load_settings
from tests.fixtures.ray_pool import running_pool

SECRET = "the secret that a fleet shares, 32 or more characters"
WINDOWS, IDLE_SECONDS = 200, 10


@pytest.mark.slow
def test_a_window_is_sent_in_little_more_than_its_own_bytes(tmp_path, models, runner):
    key = Keyring(load_settings(secret_key=SECRET)).pool_key
    window = fixed_inputs(models.checkpoint.sizes, rows=1)["scorer"]
    with (
        running_pool(tmp_path, MIEN_SECRET_KEY=SECRET) as pool,
        closing(client.PoolLink(pool.url, key, models, patience=30)) as link,
    ):
        proxy, worker = pool.processes("ProxyActor"), pool.workers()
        rest = list({*pool.processes()} - {*proxy, *worker})
        parts = {"replica": [psutil.Process()], "proxy": proxy, "worker": worker, "rest": rest}
        errors = link.score(window)
        idle = cores(parts, lambda: time.sleep(IDLE_SECONDS), 1)[0]
        local_cores, local = cores(parts, lambda: runner.run("scorer", **window), WINDOWS)
        busy, remote = cores(parts, lambda: link.score(window), WINDOWS)
        print(f"\nWithout a pool: {1000 * local_cores['replica'] * sum(local) / WINDOWS:.1f} ms")
        for part, processes in parts.items():
            each = 1000 * (busy[part] - idle[part]) * sum(remote) / WINDOWS
            memory = sum(process.memory_full_info().uss for process in processes) / 1e6
            print(f"{part}: {each:.1f} ms of CPU; idle {idle[part]:.1%} of a core; {memory:.0f} MB")
    for way, times in {"local": local, "pool": remote}.items():
        middle, high = 1000 * median(times), 1000 * quantiles(times, n=20)[-1]
        print(f"{way}: median {middle:.1f} ms, 95th percentile {high:.1f} ms")
    sent, answered = (len(wire.seal(key, x, b"")) for x in (window, {"errors": errors}))
    print(f"{sent} bytes out, {answered} back")
    assert sent < sum(array.nbytes for array in window.values()) + 1000


def cores(parts, action, times):
    """The share of a core that each part used meanwhile, and how long each action took."""

    def used():
        return {name: sum(sum(x.cpu_times()[:2]) for x in own) for name, own in parts.items()}

    before, seconds = used(), []
    for _ in range(times):
        began = time.monotonic()
        action()
        seconds.append(time.monotonic() - began)
    return {name: (cpu - before[name]) / sum(seconds) for name, cpu in used().items()}, seconds
