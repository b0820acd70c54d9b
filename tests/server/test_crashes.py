"""kill -9, a full disk and failing workers: nothing acknowledged is lost, and nothing sticks."""

import asyncio
import errno
import secrets
import shutil
import subprocess
import threading
from pathlib import Path

import httpx
import psutil
import pytest

from profiles.upload_jobs import MAX_ATTEMPTS
from server.listener import Listener
from streaming.synthetic import OWNER, STRANGER
from tests.server.fixtures.calling import complete, play
from tests.server.fixtures.raw import FILE_PART, begin, on_call, refusal, until_scored
from tests.support import Mien, Server, bearer, code_of, is_running, wait_for


def children(server):
    return psutil.Process(server.process.pid).children()


@pytest.mark.slow
def test_a_kill_during_a_call_an_enrolment_an_upload_and_a_webhook(mien, clip, receiver):
    mien.environment |= {"MIEN_WEBHOOK_URL": receiver.url, "NO_PROXY": "127.0.0.1"}
    receiver.hangs_on = b"session.cancelled"
    videos = clip(OWNER, 20, seed=3), clip(STRANGER, 16, seed=5)

    def deliveries(kind, subject):
        about = ((key, x) for key, x in receiver.messages() if x["data"]["id"] == subject)
        return [key for key, message in about if message["type"] == kind]

    with mien.serve() as server:
        session = server.new_session()
        cancelled = server.new_session()
        with (
            server.subscribe(session["id"], server.key) as socket,
            on_call(server, session, videos[0]),
            begin(server, length=10**8) as half_sent,
        ):
            seen = until_scored(socket)
            half_sent.sendall(FILE_PART + bytes(10**7))
            profile_id = server.upload("new", videos[1]).json()["id"]
            [child] = wait_for(lambda: children(server))
            server.http.post(f"/v1/sessions/{cancelled['id']}/cancel")
            wait_for(lambda: deliveries("session.cancelled", cancelled["id"]))
            server.kill()
    receiver.released.set()
    wait_for(lambda: not is_running(child))

    with mien.serve() as server:
        assert server.settled(profile_id)["status"] == "ready"
        events = server.events(session["id"], server.key)  # it ends by itself
        assert events[: len(seen)] == seen
        assert (events[-1]["state"], events[-1]["verdict"]) == ("completed", "inconclusive")
        wait_for(lambda: deliveries("session.completed", session["id"]))
        first, again = deliveries("session.cancelled", cancelled["id"])
        assert first == again and len(deliveries("profile.ready", profile_id)) == 1
    kept = [path for path in mien.home.rglob("*") if path.is_file() and path.stat().st_size]
    assert {path.name.removesuffix("-wal").removesuffix("-shm") for path in kept} == {
        "api.key",
        "mien.db",
        "secret.key",
    }


def test_an_enrolment_whose_process_keeps_dying_fails_and_the_next_is_served(server, clip):
    profile_id = server.upload("new", clip(STRANGER, 16, seed=5)).json()["id"]
    for _ in range(MAX_ATTEMPTS):
        [child] = wait_for(lambda: [*filter(is_running, children(server))])
        child.kill()
        wait_for(lambda child=child: not is_running(child))
    assert server.settled(profile_id)["error"]["code"] == "enrolment_failed"
    following = server.upload("new", clip(faces=0)).json()["id"]
    assert server.settled(following)["error"]["code"] == "no_face"
    assert not list(server.mien.home.glob("uploads/*"))


@pytest.mark.slow
def test_commands_and_the_server_share_a_home_during_a_call(server, clip):
    session = server.new_session()
    mien = server.mien
    with on_call(server, session, clip(OWNER, 20, seed=3)):
        key = mien.json("keys", "create", "a desk", "--role", "agent")["key"]
        mien.run("enroll", "second", clip(STRANGER, 16, seed=5), "--consent", expect=0)
    listed = server.http.get("/v1/profiles", headers=bearer(key)).json()
    assert "second" in [profile["name"] for profile in listed["data"]]
    theirs = server.new_session("second")
    mien.run("profiles", "delete", "second", expect=0)
    assert server.events(theirs["id"], server.key)[-1]["state"] == "cancelled"
    complete(server, session)
    assert any(event["type"] == "score" for event in server.events(session["id"], server.key))


@pytest.mark.slow
def test_a_full_disk_is_named_and_all_goes_on_once_there_is_room(mien, clip, owner_call):
    if not shutil.which("unshare") or subprocess.run(["unshare", "--mount", "true"]).returncode:
        pytest.skip("needs to mount a small file system, in a namespace of its own")
    mount = 'mount -t tmpfs -o size=300m tmpfs "$MIEN_HOME" && cp -a . "$MIEN_HOME" && exec "$@"'
    video = clip(OWNER, 20, seed=3)
    with mien.serve(("unshare", "--mount", "sh", "-c", mount, "sh")) as server:
        ballast = Path(f"/proc/{server.process.pid}/root{mien.home}/ballast")

        def fill():
            with ballast.open("ab", buffering=0) as file, pytest.raises(OSError) as full:
                while True:
                    file.write(bytes(2**20))
            assert full.value.errno == errno.ENOSPC

        def refused_session():
            fill()  # the database's log gives room back now and then
            response = server.http.post("/v1/sessions", json={})
            return response.is_error and response

        assert refusal(begin(server, length=10**8)) == (507, "disk_full")
        session = server.new_session()
        with (
            server.subscribe(session["id"], server.key) as socket,
            on_call(server, session, video) as connection,
        ):
            seen = until_scored(socket)
            response = wait_for(refused_session)
            assert (response.status_code, code_of(response)) == (507, "disk_full")
            assert code_of(server.upload("new", owner_call)) == "disk_full"
            wait_for(lambda: fill() or connection.connectionState == "closed")
        assert server.profile("owner")["status"] == "ready"
        inside = "nsenter", "--mount", "--target", str(server.process.pid), mien.program

        def refused_command():
            fill()
            command = [*inside, "keys", "create", secrets.token_hex(4)]
            return subprocess.run(command, env=mien.environment, capture_output=True).stderr

        assert b"is full" in wait_for(refused_command)

        ballast.unlink()
        complete(server, session)
        events = server.events(session["id"], server.key)
        assert events[: len(seen)] == seen and events[-1]["verdict"] == "inconclusive"
        play(server, again := server.new_session(), owner_call)
        complete(server, again)
        assert any(event["type"] == "score" for event in server.events(again["id"], server.key))


def test_a_scorer_that_fails_passes_nobody_and_the_caller_can_come_back(
    services, clip, owner_call, monkeypatch
):
    working = services.models.runner.run
    is_broken = threading.Event()

    def run(network, **inputs):
        if network == "scorer" and is_broken.is_set():
            raise RuntimeError("the device is lost")
        return working(network, **inputs)

    def scores(session):
        return sum(x["type"] == "score" for x in services.sessions.events(session["id"], 0))

    def calls(server):
        session = server.new_session()
        with (
            server.subscribe(session["id"], server.key) as socket,
            on_call(server, session, clip(OWNER, 20, seed=3)) as connection,
        ):
            until_scored(socket)
            is_broken.set()
            wait_for(lambda: connection.connectionState == "closed")
        path = f"/v1/sessions/{session['id']}"
        wait_for(lambda: server.http.get(path).json()["verdict"] == "inconclusive")
        is_broken.clear()
        before = scores(session)
        with on_call(server, session, clip(OWNER, 20, seed=3)):
            wait_for(lambda: scores(session) > before)

    async def serve():
        services.settings.port = 0
        key = services.credentials.issue("admin", "a test", None)[1]
        listener = Listener(services.settings, services.models)
        async with listener.running():
            with httpx.Client(base_url=listener.url, headers=bearer(key), timeout=60) as http:
                await asyncio.to_thread(calls, Server(None, None, None, listener.url, key, http))

    monkeypatch.setattr(services.models.runner, "run", run)
    asyncio.run(serve())


@pytest.mark.slow
def test_an_upload_stays_with_its_replica_and_goes_when_another_erases_it(postgres, clip, tmp_path):
    shared = {"MIEN_DATABASE_URL": postgres.new_url(), "MIEN_SECRET_KEY": secrets.token_hex()}
    homes = [tmp_path / name for name in "ab"]
    for home in homes:
        home.mkdir()
    holder, other = (Mien(home, **shared) for home in homes)
    with other.serve() as there:
        with holder.serve() as here:
            video = clip(STRANGER, 16, seed=5)
            erased, kept, waiting = (here.upload(name, video).json()["id"] for name in "xyz")
            [child] = wait_for(lambda: children(here))
            for profile_id in (erased, waiting):
                assert there.http.delete(f"/v1/profiles/{profile_id}").status_code == 204
            wait_for(lambda: not is_running(child) and len(list(homes[0].glob("uploads/*"))) == 1)
        assert there.http.get(f"/v1/profiles/{kept}").json()["status"] == "processing"
        with holder.serve():
            assert len(there.settled(kept)["enrolments"]) == 1
            wait_for(lambda: not list(tmp_path.glob("*/uploads/*")))
