"""What release 49e4863 stored opens whole. `make_49e4863.py` says how it was written."""

import gzip
import json
from datetime import datetime
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

from detector.features import Features
from profiles.consent import STATEMENT
from server.app import create_app
from server.services import Services, open_backups
from server.settings import load_settings
from streaming.features.stream import seconds_of
from streaming.media.file_source import MediaFile
from streaming.pipeline import CALL, History, Pipeline
from streaming.synthetic import OWNER
from tests.support import Mien, bearer, stop_clock, wait_for

FOLDER = Path(__file__).with_name("49e4863")
KNOWN = json.loads((FOLDER / "known.json").read_text())
ANSWERS = KNOWN["answers"]
SESSIONS = KNOWN["sessions"]

# These are made for each request, or are worded by the version that answers it.
NOT_STORED = {"server_time", "issued_at", "signature", "message", "meaning", "explanations"}


def assert_holds(found, known, where="the answer"):
    """An object may have gained fields. Nothing else may differ."""
    if isinstance(known, dict):
        if known.get("state") == "live" and known.get("score"):
            # A call that goes on is judged by this version's rules.
            known = {**known, "score": pytest.approx(known["score"], abs=0.01)}
        if (
            where.startswith("/v1/enrolments/")
            and "consent_statement" in known
            and found.get("status") != "ready"
        ):
            # A link that nobody has used yet asks for this version's consent.
            known = {**known, "consent_statement": STATEMENT}
        for name in known.keys() - NOT_STORED:
            assert name in found, f"{where} has lost {name}"
            assert_holds(found[name], known[name], f"{where}.{name}")
    elif isinstance(known, list):
        assert len(found) == len(known), where
        for number, pair in enumerate(zip(found, known, strict=True)):
            assert_holds(*pair, f"{where}[{number}]")
    else:
        assert found == known, where


@pytest.fixture(scope="module")
def calls(runner, clip, owner_call, stranger_call):
    """The last is the footage of a call that the release stored."""
    videos = owner_call, stranger_call, clip(OWNER, 7, seed=21)
    return [list(seconds_of(MediaFile(video), runner)) for video in videos]


def assert_every_record_reads_as_it_did(http, services):
    audit = http.get("/v1/audit", params={"limit": 200}).json()["data"]
    assert_holds([x for x in audit if x["action"] != "backup.restore"], KNOWN["audit"])
    for path, known in ANSWERS.items():
        assert_holds(http.get(path).json(), known, path)
    for session_id, events in KNOWN["events"].items():
        assert services.sessions.events(session_id, 0) == events
    states = {session["state"] for session in ANSWERS["/v1/sessions"]["data"]}
    assert states == {"created", "live", "completed", "expired", "cancelled"}
    session = http.get(f"/v1/sessions/{SESSIONS['suspect']['id']}").json()
    assert session["decisions"] == [session["decision"]]
    assert session["decision"]["note"] == "A note on suspect,\n“in quotes”"


def assert_keys_and_links_open_what_they_did(http):
    def status(path, secret):
        return http.get(path, headers=bearer(secret)).status_code

    keys = KNOWN["keys"]
    assert [status(path, keys["agent"]) for path in ("/v1/sessions", "/v1/audit")] == [200, 403]
    assert [status(path, keys["monitor"]) for path in ("/metrics", "/v1/sessions")] == [200, 403]
    for session in (SESSIONS["created"], SESSIONS["live"], SESSIONS["genuine"]):
        for token in (session["caller_token"], session["viewer_token"]):
            assert status(f"/v1/sessions/{session['id']}", token) == 200
    for link in KNOWN["links"].values():
        assert status(f"/v1/enrolments/{link['id']}", link["token"]) == 200


def assert_knows_the_owner_and_their_earlier_call(services, calls):
    examiner = services.profiles.examiner(services.profiles.find("owner").id)
    earlier = services.lifecycle.go_live(SESSIONS["created"]["id"]).history.fingerprints
    verdicts = []
    for seconds in calls:
        pipeline = Pipeline(CALL, examiner, History(fingerprints=earlier))
        verdicts.append(pipeline.run_features(Features.join(seconds))[-1].event.verdict)
    assert verdicts == ["genuine", "suspect", "suspect"]


@pytest.mark.parametrize("source", ["database", "backup on SQLite", "backup on PostgreSQL"])
def test_everything_is_there_and_works(source, request, tmp_path, receiver, calls, monkeypatch):
    is_shared = "PostgreSQL" in source
    settings = load_settings(
        home=tmp_path,
        secret_key=KNOWN["secret"],
        database_url=request.getfixturevalue("postgres").new_url() if is_shared else None,
        webhook_url=receiver.url,
    )
    travel = stop_clock(monkeypatch, datetime.fromisoformat(KNOWN["at"]))
    if source == "database":
        (tmp_path / "mien.db").write_bytes(gzip.decompress((FOLDER / "mien.db.gz").read_bytes()))
    else:
        open_backups(settings).restore(FOLDER / "backup", "a test")
    services = Services(settings)
    request.addfinalizer(services.close)
    services.profiles.refit(
        services.profiles.find("owner"), lambda done: None
    )  # if the weights are new

    with TestClient(
        create_app(services.settings, services.models), headers=bearer(KNOWN["keys"]["admin"])
    ) as http:
        assert_every_record_reads_as_it_did(http, services)
        assert_keys_and_links_open_what_they_did(http)
        assert_knows_the_owner_and_their_earlier_call(services, calls)
        owner = f"/v1/profiles/{services.profiles.find('owner').id}"
        assert "Voice match" in wait_for(lambda: http.get(owner).json()["advice"])
        travel(hours=1)
        waiting = KNOWN["webhooks"].keys()
        wait_for(lambda: dict(receiver.messages()).keys() >= waiting or travel(minutes=10))
        assert_holds(dict(receiver.messages()), KNOWN["webhooks"])
        left = f"/v1/sessions/{SESSIONS['live']['id']}"
        wait_for(lambda: http.get(left).json()["state"] == "completed")
        assert http.get(f"{left}/report").json()["report"]["speech_seconds"] > 4


def test_the_commands_take_the_backup_and_the_report_years_later(tmp_path, owner_call):
    mien = Mien(tmp_path, MIEN_SECRET_KEY=KNOWN["secret"])
    assert "(profiles: 2," in mien.run("restore", FOLDER / "backup", expect=0).stdout
    result = mien.json("verify", "owner", owner_call)
    assert (result["verdict"], result["checks"]["voice_match"]) == ("genuine", "not_run")
    assert "genuine" in mien.run("report", "verify", FOLDER / "report.json", expect=0).stdout
