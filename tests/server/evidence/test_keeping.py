"""Evidence in consent, reports, exports, backups and erasure, in a folder and in a bucket."""

import hashlib
import io
import os
import shutil
import socket
import subprocess
import zipfile
from contextlib import ExitStack, suppress
from datetime import timedelta

import numpy as np
import pytest
from obstore.store import from_url
from pydantic import ValidationError

from common.errors import MienError
from server.services import Services, open_backups
from server.sessions import consent
from server.sessions.store import SessionRequest
from server.settings import load_settings
from storage.evidence import PART_BYTES, Parts
from tests.support import DESK, refused_with, wait_for

CONTENT = b"a recording " * (PART_BYTES // 5)


@pytest.fixture(scope="module")
def bucket(pytestconfig, tmp_path_factory):
    """A real S3 server, SeaweedFS."""
    if not (weed := shutil.which("weed", path=pytestconfig.rootpath / "build/bucket/bin")):
        pytest.skip("needs `make build/bucket/.installed`")
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(8)]
    ports = [taken.getsockname()[1] for taken in sockets]
    for taken in sockets:
        taken.close()
    names = [f"{x}.port{y}" for x in ("s3", "master", "volume", "filer") for y in ("", ".grpc")]
    folder = tmp_path_factory.mktemp("bucket")
    command = [
        weed,
        "server",
        "-s3",
        f"-dir={folder}",
        "-ip=127.0.0.1",
        "-master.volumeSizeLimitMB=64",
    ]
    command += ["-s3.port.iceberg=0", "-master.telemetry=false", "-volume.max=100"]
    command += [f"-{name}={port}" for name, port in zip(names, ports, strict=True)]
    # The server makes its admin from these, and the bucket at that admin's first write.
    access = {"ACCESS_KEY_ID": "tests", "SECRET_ACCESS_KEY": "tests", "ALLOW_HTTP": "1"}
    access["ENDPOINT"] = f"http://127.0.0.1:{ports[0]}"

    def is_made():
        with suppress(MienError):
            for number in range(5):  # it stalls on an early write, while it makes its volumes
                Parts("s3://mien").put(str(number), b"early")
            return True

    with pytest.MonkeyPatch.context() as patch, ExitStack() as stack:
        for name, value in access.items():
            patch.setenv(f"AWS_{name}", value)
        patch.setenv("NO_PROXY", "127.0.0.1")
        process = stack.enter_context(subprocess.Popen(command, cwd=folder))
        try:
            wait_for(lambda: process.poll() is not None or is_made())
            yield "s3://mien"
        finally:
            process.kill()


@pytest.fixture(params=["folder", pytest.param("bucket", marks=pytest.mark.slow)])
def services(request, mien, loaded_models):
    url = request.param == "bucket" and f"{request.getfixturevalue('bucket')}/{os.urandom(4).hex()}"
    opened = Services(load_settings(home=mien.home, evidence_url=url or None), loaded_models)
    yield opened
    opened.close()


def stored(services):
    store = from_url(services.settings.evidence_address)
    return [bytes(store.get(part["path"]).bytes()) for part in store.list().collect()]


@pytest.fixture
def recorded(services, new_session, record_call):
    session_id = new_session(evidence="recording", consent_attested=True)
    record_call(session_id)
    services.evidence.keep(session_id, "caller_recording", "video/webm", CONTENT, 0)
    services.lifecycle.end(session_id, "completed")
    return session_id


def test_it_is_encrypted_hashed_exported_and_backed_up(services, recorded, tmp_path):
    assert len(stored(services)) == 3
    assert not any(b"a recording" in part for part in stored(services))
    report = services.reports.issue(recorded, "a test").report
    [file] = report["evidence_files"]
    assert file["sha256"] == hashlib.sha256(CONTENT).hexdigest()
    assert "records the video and sound" in report["consent"]["statement"]

    services.people.export(services.profiles.find("owner").id, export := io.BytesIO(), "a test")
    name = f"sessions/{recorded}/evidence/caller_recording-{file['id']}.webm"
    assert zipfile.ZipFile(export).read(name) == CONTENT

    open_backups(services.settings).create(tmp_path / "backup", "a test")
    secret = services.settings.secret_file.read_text()
    elsewhere = load_settings(home=tmp_path / "restored", secret_key=secret)
    (tmp_path / "cut").write_bytes((tmp_path / "backup").read_bytes()[:-5])
    with refused_with("bad_backup"):
        open_backups(elsewhere).restore(tmp_path / "cut", "a test")
    assert not list(elsewhere.home.glob("evidence/*/*"))
    open_backups(elsewhere).restore(tmp_path / "backup", "a test")
    restored = Services(elsewhere, services.models)
    assert b"".join(restored.evidence.open(recorded, file["id"], "a test")[1]) == CONTENT


@pytest.mark.parametrize("how", ["session", "person", "retention"])
def test_erasure_leaves_no_byte_of_it(services, recorded, how):
    late = services.evidence.begin(recorded, "agent_recording", "video/webm", None)
    if how == "session":
        services.sessions.erase(recorded, DESK)
    elif how == "person":
        services.people.erase(services.profiles.find("owner").id, "a test")
    else:
        services.people.sweep(timedelta(), timedelta(9))
        services.evidence.delete_the_erased()
    assert stored(services) == []
    late.file.write(CONTENT)
    assert not services.evidence.save(late)
    services.evidence.finish(late, is_whole=True)
    services.evidence.keep(recorded, "face", "image/jpeg", b"late", 0)
    assert stored(services) == []


def test_it_needs_the_callers_own_consent(services, new_session):
    assert services.sessions.get(new_session()).consent["via"] == "enrolment"
    session = services.sessions.get(new_session(evidence="stills"))
    assert "still pictures" in consent.statement(session)
    with refused_with("consent_required"):
        consent.require(session, is_from_another_origin=False)
    with refused_with("evidence_unavailable"):
        services.recordings.require_room(session.id)
    with pytest.raises(ValidationError):
        SessionRequest(evidence="stills", meeting=True)

    session_id = new_session(None, evidence="stills")
    for picture in (b"first", b"second"):
        services.sessions.set_portrait(session_id, np.ones(128), DESK, picture)
    services.evidence.delete_the_erased()
    assert len(stored(services)) == 1
    services.lifecycle.end(session_id, "cancelled")
    services.evidence.delete_the_erased()
    assert stored(services) == []


def test_no_session_promises_what_cannot_be_kept(mien, loaded_models, enrolled_on_postgres):
    wanted = SessionRequest(evidence="stills")
    faults = {
        "evidence_unreachable": {"evidence_url": (mien.home / "secret.key" / "x").as_uri()},
        "evidence_unavailable": enrolled_on_postgres(),
    }
    for code, settings in faults.items():
        services = Services(load_settings(home=mien.home, **settings), loaded_models)
        with refused_with(code):
            services.sessions.create(wanted, DESK)
        services.close()
