"""Downloads that go wrong, from a local stand-in for the Hugging Face hub."""

import hashlib
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support import wait_for

pytestmark = pytest.mark.slow

WEIGHTS = bytes(range(256)) * 4096
FETCH = f"""
import sys
from pathlib import Path
from detector import downloads
from detector.errors import MienError
try:
    wanted = downloads._on_hub("maker/model", {hashlib.sha256(WEIGHTS).hexdigest()!r})
    downloads.obtain(wanted, Path(sys.argv[1]))
except MienError as error:
    print(error.code, error)
"""


@pytest.fixture
def hub():
    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200)
            self.send_header("X-Repo-Commit", "0" * 40)
            self.send_header("ETag", '"weights"')
            self.send_header("Content-Length", str(len(WEIGHTS)))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(server.content)
            server.may_close.wait()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.content, server.may_close = WEIGHTS, threading.Event()
        server.may_close.set()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.may_close.set()
        server.shutdown()


@pytest.fixture
def fetch(hub, tmp_path):
    address = f"http://127.0.0.1:{hub.server_port}"
    variables = {"HF_ENDPOINT": address, "HF_HOME": str(tmp_path / "hf"), "PATH": os.defpath}
    return lambda *prefix: subprocess.Popen(
        [*prefix, sys.executable, "-c", FETCH, tmp_path / "models"],
        env=variables,
        stdout=subprocess.PIPE,
        text=True,
    )


def held(tmp_path):
    return {path.name: path.read_bytes() for path in (tmp_path / "models").iterdir()}


@pytest.mark.parametrize(
    ("content", "prefix", "said"),
    [
        pytest.param(WEIGHTS[:1000], (), "download_failed Could not fetch", id="cut"),
        pytest.param(WEIGHTS[::-1], (), "wrong checksum", id="changed"),
        pytest.param(
            WEIGHTS, ("sh", "-c", 'ulimit -f 99; exec "$@"', "sh"), "disk_full", id="full"
        ),
    ],
)
def test_a_bad_download_leaves_nothing(hub, fetch, tmp_path, content, prefix, said):
    hub.content = content
    assert said in fetch(*prefix).communicate()[0]
    assert held(tmp_path) == {}


def test_a_download_that_was_killed_is_made_good(hub, fetch, tmp_path):
    hub.content = WEIGHTS[:1000]
    hub.may_close.clear()
    with fetch() as killed:
        wait_for(lambda: list((tmp_path / "models").rglob("*.incomplete")))
        killed.kill()
    hub.content = WEIGHTS
    assert fetch().communicate()[0] == ""
    assert held(tmp_path) == {"model.safetensors": WEIGHTS}
