"""Files that are scored in place of a call: the route, and the job's way through the database."""

import asyncio
import hashlib
import io
import json
import zipfile
from dataclasses import replace

import pytest
from fastapi.testclient import TestClient
from sqlalchemy import func, select, update

from common.errors import MienError
from common.times import now
from detector.features import Features
from profiles.tables import UNFITTED, Profile
from profiles.upload_jobs import LEASE, LOST_AFTER
from server.app import create_app
from server.fleet.leases import CALL, Leases
from server.reports.signing import verify
from server.services import Services, open_backups
from server.sessions import consent
from server.sessions.decisions import DecisionRequest
from server.sessions.recordings.runner import REFIT_WAIT, RecordingRunner
from server.sessions.recordings.scoring import Scored
from server.sessions.views import SessionView
from server.settings import load_settings
from server.tables import Recording, Trace
from storage import outbox
from streaming.pipeline import RECORDING, Pipeline
from tests.fixtures.postgres import on_both_databases
from tests.server.api.test_openapi import assert_fits, assert_webhook_fits
from tests.support import DESK, Server, bearer, code_of, refused_with, wait_for

NAME = "<b>Zoë</b> 1.mp4"


@pytest.fixture(scope="module")
def scored(examiner, seconds):
    """What the child gives for each person's file."""

    def score(who):
        pipeline = Pipeline(RECORDING, examiner)
        steps = [second.event for second in pipeline.run_features(Features.join(seconds[who]))]
        return Scored(steps=steps, result=pipeline.result())

    return {who: score(who) for who in seconds}


@pytest.fixture
def jobs(services):
    return services.recordings


@pytest.fixture
def upload(jobs, new_session):
    def one(session_id=None, **options):
        session_id = session_id or new_session(**options)
        jobs.submit(session_id, [(NAME, io.BytesIO(b"video"))], True, "desk 1")
        return session_id

    return one


@pytest.fixture
def finish(jobs, scored):
    def next_job(who="owner"):
        job = jobs.claim()
        jobs.finish(job, scored[who], jobs.prepare(job)[1])

    return next_job


def view(services, session_id):
    session = services.sessions.get(session_id)
    return SessionView.of(session, services.sessions.result(session))


def webhooks(services, session_id):
    about = (x for x in outbox.waiting(services.database) if x.subject == session_id)
    return {x.type: json.loads(x.body)["data"] for x in about}


def rows(services, table):
    with services.database() as db:
        return db.scalar(select(func.count()).select_from(table))


def test_an_upload_ends_in_a_report_and_a_webhook_and_is_deleted(
    services, new_session, owner_call, scored, receiver
):
    settings = load_settings(home=services.settings.home, webhook_url=receiver.url)
    key = services.credentials.issue("agent", "desk 4", None)[1]
    path = f"/v1/sessions/{new_session()}"
    video = owner_call.read_bytes()
    with TestClient(create_app(settings, services.models), headers=bearer(key)) as http:

        def put(*contents, consent="true"):
            files = [("files", (NAME, content)) for content in contents]
            return http.put(f"{path}/recording", data={"consent": consent}, files=files)

        def completed():
            Server(None, None, None, None, key, http).hurry_enrolments()
            return [x for _, x in receiver.messages() if x["type"] == "session.completed"]

        assert code_of(put(video, consent="false")) == "consent_required"
        assert code_of(put(video, video)) == "bad_request"
        assert code_of(http.put(f"{path}/recording", content=video)) == "unsupported_media_type"
        assert http.get(path).json()["source"] == "call"
        accepted = put(video)
        assert (accepted.status_code, accepted.json()["recording"]["status"]) == (202, "processing")
        [message] = wait_for(completed)
        assert code_of(put(video)) == "session_ended"
        signed = http.get(f"{path}/report")
        public_key = http.get("/v1/signing-key").json()["public_key"]
        schema = http.get("/openapi.json").json()
        for source, count in {"recording": 1, "call": 0}.items():
            assert len(http.get(f"/v1/sessions?source={source}").json()["data"]) == count

    assert_webhook_fits(schema, message)
    described = schema["paths"]["/v1/sessions/{session_id}/report"]["get"]["responses"]["200"]
    assert_fits(schema, described, signed.json())
    report = verify(signed.content, public_key)
    for told in (message["data"], report):
        assert (told["verdict"], told["source"]) == ("genuine", "recording")
    assert report["score"] == pytest.approx(scored["owner"].result.score, abs=0.01)
    assert "proves no liveness" in report["liveness_meaning"]
    assert report["consent"]["statement"] == consent.OF_A_RECORDING
    file = report["recording"]
    assert (file["name"], file["sha256"]) == (NAME, hashlib.sha256(video).hexdigest())
    assert not services.recordings.uploads.names()


def test_where_digits_are_required_nothing_calls_a_recording_genuine(services, upload, finish):
    session_id = upload(liveness="challenge")
    finish()
    ended = view(services, session_id)
    assert (ended.reason.code, ended.next_step) == ("challenge_not_asked", "retry")
    assert list(webhooks(services, session_id)) == ["session.completed"]  # and never `live`
    report = services.reports.issue(session_id, "desk").report
    told = [*services.sessions.events(session_id, 0), *webhooks(services, session_id).values()]
    assert {one["verdict"] for one in (*told, report, dict(ended))} == {"inconclusive"}

    session_id = upload(liveness="challenge")
    finish("stranger")
    assert webhooks(services, session_id)["session.suspect"]["source"] == "recording"
    assert view(services, session_id).verdict == "suspect"


def test_a_recording_joins_no_profile_and_no_memory_of_replays(services, upload, finish):
    theirs = upload()
    first_contact = upload(name=None)
    for session_id in (theirs, first_contact):
        finish()
        services.sessions.decide(session_id, DecisionRequest(outcome="approve"), DESK)
    with pytest.raises(MienError, match="recording cannot be added"):
        services.sessions.add_to_profile(theirs, True, DESK)
    with pytest.raises(MienError, match="This was a recording"):
        services.sessions.enrol_caller(first_contact, "new", True, DESK)
    assert rows(services, Trace) == 0


@on_both_databases
def test_a_session_has_a_call_or_a_recording_and_never_both(services, new_session, upload, jobs):
    live, connecting, cancelled = (new_session() for _ in range(3))
    services.lifecycle.go_live(live)
    asyncio.run(Leases(services.database).take(CALL + connecting))
    services.lifecycle.end(cancelled, "cancelled")
    waiting = upload()
    refusals = {
        live: "session_started",
        connecting: "session_started",
        cancelled: "session_ended",
        waiting: "recording_pending",
    }
    for session_id, code in refusals.items():
        with refused_with(code):
            upload(session_id)
    with refused_with("recording_pending"):
        services.lifecycle.go_live(waiting)
    with refused_with("recording_pending"):
        services.lifecycle.end(waiting, "completed")
    assert len(jobs.uploads.names()) == 1

    for _ in range(2):  # a failure leaves the session open to another file, or to a call
        jobs.fail(jobs.claim(), MienError("unreadable_file", "No."))
        assert view(services, waiting).recording.error.code == "unreadable_file"
        assert not jobs.uploads.names()
        assert view(services, upload(waiting)).recording.error is None
    jobs.fail(jobs.claim(), MienError("too_long", "No."))
    assert webhooks(services, waiting)["session.recording_failed"]["error_code"] == "too_long"
    services.lifecycle.go_live(waiting)
    called = view(services, waiting)
    assert (called.source, called.consent.via, rows(services, Recording)) == (
        "call",
        "enrolment",
        0,
    )


def test_a_session_does_not_expire_while_its_recording_waits(
    services, new_session, upload, finish, jobs, travel
):
    unused = new_session(expires_in=5)
    scored, failed = upload(expires_in=5), upload(expires_in=5)
    travel(seconds=6)
    with refused_with("session_ended"):
        upload(unused)
    services.lifecycle.end_the_overdue()
    assert view(services, scored).state == "created"
    with services.database() as db:
        jobs.fail(db.get(Recording, failed), MienError("unreadable_file", "No."))
    finish()
    services.lifecycle.end_the_overdue()
    assert [view(services, one).state for one in (scored, failed)] == ["completed", "expired"]


def test_a_job_that_is_done_twice_is_stored_once(services, upload, jobs, scored, finish, travel):
    session_id = upload()
    stalled = jobs.claim()
    person = jobs.prepare(stalled)[1]
    travel(seconds=LEASE.seconds + 1)
    finish()
    jobs.finish(stalled, scored["stranger"], person)
    jobs.fail(stalled, MienError("enrolment_failed", "It died."))
    ended = view(services, session_id)
    assert (ended.verdict, ended.recording.status) == ("genuine", "scored")
    assert len(services.sessions.events(session_id, 0)) == len(scored["owner"].steps) + 1


def test_a_job_begins_again_if_its_profile_changed_and_waits_for_the_refit(
    services, upload, jobs, scored, travel
):
    session_id = upload()
    job = jobs.claim()
    person = jobs.prepare(job)[1]
    with_a_stranger = replace(person, enrolments=[*person.enrolments, {"method": "upload"}])
    jobs.finish(job, scored["owner"], with_a_stranger)  # whose clips were taken out meanwhile
    with services.database.begin() as db:
        db.execute(update(Profile).values(checkpoint=UNFITTED, reference=None))
    asyncio.run(RecordingRunner(jobs, services.models, None).run_next())
    assert (view(services, session_id).recording.status, jobs.claim()) == ("processing", None)
    travel(seconds=REFIT_WAIT.seconds)
    assert jobs.claim().attempts == 1


@on_both_databases
def test_cancelling_and_erasing_stop_the_job_and_leave_no_file(services, upload, jobs, finish):
    owner = services.profiles.find("owner").id
    kept = upload()
    finish()
    endings = (
        lambda session_id: services.lifecycle.end(session_id, "cancelled"),
        lambda session_id: services.sessions.erase(session_id, DESK),
        lambda _: services.people.erase(owner, "an admin"),
    )
    services.people.export(owner, export := io.BytesIO(), "an admin")
    exported = json.loads(zipfile.ZipFile(export).read(f"sessions/{kept}/session.json"))
    assert exported["recording"]["name"] == NAME
    for end in endings:
        session_id = upload()
        job = jobs.claim()
        end(session_id)
        assert not (jobs.renew(job, 0.5) or jobs.uploads.names())
        jobs.fail(job, MienError("upload_lost", "Gone."))
    assert view(services, session_id).recording.status == "cancelled"
    file = services.reports.issue(kept, "desk").report["recording"]
    assert (file["status"], file["name"], file["sha256"]) == ("scored", None, None)


def test_a_backup_holds_no_file_so_its_waiting_job_is_lost(services, upload, tmp_path, travel):
    session_id = upload()
    open_backups(services.settings).create(tmp_path / "backup", "a test")
    secret = services.settings.secret_file.read_text()
    settings = load_settings(home=tmp_path / "new", secret_key=secret)
    open_backups(settings).restore(tmp_path / "backup", "a test")
    restored = Services(settings, services.models)
    began = now()
    assert restored.recordings.claim() is None
    travel(seconds=LOST_AFTER.seconds + 1)
    restored.recordings.fail_lost_uploads(began)
    assert view(restored, session_id).recording.error.code == "upload_lost"
    restored.close()
