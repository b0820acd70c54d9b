"""A replica's side of the pool, against servers that misbehave."""

import subprocess
import sys
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from common.errors import MienError
from detector.runners.self_check import fixed_inputs
from detector.runtime import Skipped
from server.inference.pool import client, wire
from server.inference.pool.client import FAULTS_IN_A_ROW, PoolLink, PoolRunner
from tests.support import PATIENCE_SECONDS, wait_for

KEY = bytes(range(64))
ERRORS = np.arange(400, dtype=np.float32).reshape(1, 2, 200)


def honest(request):
    return 200, wire.seal(KEY, {"errors": ERRORS}, wire.answering(request))


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append(request)
        status, body = self.server.answer(request)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def remote():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.answer, server.requests, server.handle_error = honest, [], lambda *_: None
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def link(remote, models):
    url = f"http://127.0.0.1:{remote.server_port}/"
    with closing(PoolLink(url, KEY, models, PATIENCE_SECONDS)) as opened:
        yield opened


@pytest.fixture(scope="module")
def window(checkpoint):
    return fixed_inputs(checkpoint.sizes, rows=1)["scorer"]


def test_a_replica_imports_no_ray():
    modules = "cli, server.app, server.inference.pool.client"
    check = f"import sys, {modules}; sys.exit('ray' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


def test_features_travel_sealed(remote, link, window):
    assert np.array_equal(link.score(window), ERRORS)
    assert not any(array.tobytes()[:64] in remote.requests[0] for array in window.values())


@pytest.mark.parametrize(
    ("answer", "code"),
    [
        (lambda request: (200, b""), "pool_secret"),
        (lambda request: (200, request), "pool_secret"),
        (lambda request: honest(b"another request"), "pool_secret"),
        (lambda request: (200, bytes(10**7)), "pool_secret"),
        (lambda request: (503, b""), "pool_busy"),
        (lambda request: (404, b""), "pool_unreachable"),
        (lambda request: 1 / 0, "pool_unreachable"),
    ],
    ids=["empty", "echo", "replayed", "huge", "busy", "no such route", "hung up"],
)
def test_only_the_sealed_answer_to_this_window_counts(remote, link, window, answer, code):
    remote.answer = answer
    with pytest.raises(MienError) as refusal:
        link.score(window)
    assert refusal.value.code == code


def test_a_silent_pool_is_given_up_and_then_found_again(
    remote, link, window, models, monkeypatch, caplog
):
    monkeypatch.setattr(client, "PROBE_EVERY_SECONDS", 0.05)
    caplog.set_level("INFO")
    awake = threading.Event()
    with closing(PoolRunner(link)) as runner:
        wait_for(lambda: any(x.name == client.__name__ for x in caplog.records))
        remote.answer = lambda request: awake.wait(60) and honest(request)
        with monkeypatch.context() as hurried:
            hurried.setattr(link, "patience", 0.1)
            for _ in range(FAULTS_IN_A_ROW + 5):
                with pytest.raises(Skipped):
                    runner.run("scorer", **window)
        awake.set()
        wait_for(lambda: runner.is_up)
        sealed = wire.seal(KEY, window, wire.scorer_name(models).encode())
        assert remote.requests.count(sealed) <= FAULTS_IN_A_ROW  # the rest waited for nothing
        assert np.array_equal(runner.run("scorer", **window)[0], ERRORS)
