"""Downloads, from local stand-ins for the Hugging Face hub and the face recogniser's maker."""

import bz2
import hashlib
import os
import subprocess
import sys
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from detector.face.closeups import has_face_encoder
from detector.weights import downloads
from tests.support import Mien, wait_for

WEIGHTS = bytes(range(256)) * 4096
FETCH = f"""
import sys
from pathlib import Path
from detector.weights import downloads
from common.errors import MienError
try:
    wanted = downloads.on_hub("maker/model", "1" * 40, {hashlib.sha256(WEIGHTS).hexdigest()!r})
    downloads.obtain(wanted, Path(sys.argv[1]))
except MienError as error:
    print(error.code, error)
"""


@pytest.fixture
def hub():
    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            server.asked.append(self.path)
            server.may_answer.wait()
            self.send_response(200)
            self.send_header("X-Repo-Commit", "0" * 40)
            self.send_header("ETag", '"weights"')
            self.send_header("Content-Length", str(server.length))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(server.content)
            server.may_close.wait()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.content = WEIGHTS
        server.length = len(WEIGHTS)
        server.asked = []
        server.may_answer = threading.Event()
        server.may_answer.set()
        server.may_close = threading.Event()
        server.may_close.set()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.may_answer.set()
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


def test_the_hub_is_asked_for_one_revision(hub, fetch):
    assert fetch().communicate()[0] == ""
    assert set(hub.asked) == {f"/maker/model/resolve/{'1' * 40}/model.safetensors"}


@pytest.mark.slow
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


@pytest.mark.slow
def test_a_download_that_was_killed_is_made_good(hub, fetch, tmp_path):
    hub.content = WEIGHTS[:1000]
    hub.may_close.clear()
    with fetch() as killed:
        wait_for(lambda: list((tmp_path / "models").rglob("*.incomplete")))
        killed.kill()
    hub.content = WEIGHTS
    assert fetch().communicate()[0] == ""
    assert held(tmp_path) == {"model.safetensors": WEIGHTS}


@pytest.fixture
def store(models, hub, tmp_path, monkeypatch):
    """It has every model but the recogniser, which `hub` is asked for."""
    monkeypatch.setenv("DLIB_MODELS_URL", f"http://127.0.0.1:{hub.server_port}")
    store = replace(models, folder=tmp_path / "models")
    store.folder.mkdir()
    for path in models.folder.glob("*.onnx"):
        if not path.name.startswith("face_encoder"):
            (store.folder / path.name).symlink_to(path.absolute())
    return store


def test_the_first_run_fetches_the_recogniser(store, hub, all_models, monkeypatch):
    monkeypatch.setattr(downloads, "FIRST_RUN_SECONDS", 60)
    hub.content = bz2.compress(all_models.weights("face_encoder").read_bytes(), 1)
    hub.length = len(hub.content)
    assert has_face_encoder(store.open("cpu").runner)
    assert hub.asked == [f"/{downloads.DLIB_RESNET.file}.bz2"]


def test_a_maker_that_never_answers_is_tried_once_and_again_on_request(store, hub, capsys):
    hub.may_answer.clear()
    assert not has_face_encoder(store.open("cpu").runner)
    assert "face_match" in capsys.readouterr().err
    wait_for(lambda: hub.asked)
    store.fetch()
    assert (len(hub.asked), capsys.readouterr().err) == (1, "")

    hub.may_answer.set()  # with something else than the recogniser
    mien = Mien(store.folder.parent, MIEN_MODELS=str(store.folder))
    assert "face_match" in mien.run("models", "fetch", expect=0).stderr
    assert downloads.DLIB_MODELS in mien.run("models", "fetch", "--face-match", expect=2).stderr
    assert len(hub.asked) == 3
