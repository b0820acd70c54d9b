"""Recordings on real servers: bad files, crashes and replicas."""

import json
import secrets

import psutil
import pytest

from profiles.enrolment.worker import NICENESS
from profiles.upload_jobs import MAX_ATTEMPTS
from streaming.synthetic import OWNER
from tests.server.fixtures.calling import make_offer, post_offer
from tests.support import Mien, code_of, is_running, wait_for

pytestmark = pytest.mark.slow


def put(server, session, video):
    with video.open("rb") as file:
        path = f"/v1/sessions/{session['id']}/recording"
        server.http.put(path, data={"consent": "true"}, files={"files": file}).raise_for_status()
    return session


def settled(server, session):
    def read():
        server.hurry_enrolments()
        found = server.http.get(f"/v1/sessions/{session['id']}").json()
        return found if found["recording"]["status"] != "processing" else None

    return wait_for(read)


def child_of(server):
    return wait_for(lambda: [*filter(is_running, psutil.Process(server.process.pid).children())])[0]


def test_a_file_scores_as_by_the_command_after_others_were_refused(server, stranger_call, tmp_path):
    session = server.new_session()
    (text := tmp_path / "notes.mp4").write_text("No video.")
    error = settled(server, put(server, session, text))["recording"]["error"]
    assert error["code"] == "unreadable_file" and "notes.mp4" in error["message"]

    put(server, session, stranger_call)
    assert code_of(post_offer(server, session, make_offer("audio", "video"))) == "recording_pending"
    for _ in range(MAX_ATTEMPTS):
        child = child_of(server)
        wait_for(lambda child=child: child.nice() == NICENESS)
        child.kill()
        wait_for(lambda child=child: not is_running(child))
    assert settled(server, session)["recording"]["error"]["code"] == "enrolment_failed"

    ended = settled(server, put(server, session, stranger_call))
    by_command = server.mien.json("verify", "owner", stranger_call, expect=1)
    for field in ("verdict", "reason", "checks", "speech_seconds"):
        assert ended[field] == by_command[field]
    assert ended["score"] == pytest.approx(by_command["score"], abs=0.001)
    wait_for(lambda: not list(server.mien.home.glob("upload*/*")))


def test_a_job_outlives_a_server_that_is_killed_half_way(mien, clip):
    with mien.serve() as server:
        session = put(server, server.new_session(), clip(OWNER, 20, seed=3))

        def progress():
            server.hurry_enrolments()
            return server.http.get(f"/v1/sessions/{session['id']}").json()["recording"]["progress"]

        assert wait_for(progress) < 1
        server.kill()
    with mien.serve() as server:
        assert settled(server, session)["verdict"] == "genuine"
        ends = [x["window"]["end"] for x in server.events(session["id"], server.key)[:-1]]
        assert ends == sorted(set(ends)) and len(ends) >= 20


def test_one_replica_scores_what_another_follows_or_erases(postgres, owner_call, tmp_path):
    shared = {"MIEN_DATABASE_URL": postgres.new_url(), "MIEN_SECRET_KEY": secrets.token_hex()}
    homes = [tmp_path / name for name in "ab"]
    for home in homes:
        home.mkdir()
    with Mien(homes[0], **shared).serve() as here, Mien(homes[1], **shared).serve() as there:
        erased, kept = (there.new_session(None) for _ in range(2))
        with there.subscribe(kept["id"], there.key) as socket:
            for session in (erased, kept):
                put(here, session, owner_call)
            child = child_of(here)
            there.http.delete(f"/v1/sessions/{erased['id']}").raise_for_status()
            wait_for(lambda: not is_running(child))
            assert settled(here, kept)["reason"]["code"] == "first_contact"
            assert [json.loads(message) for message in socket][-1]["state"] == "completed"
        wait_for(lambda: not list(tmp_path.glob("*/uploaded-recordings/*")))
