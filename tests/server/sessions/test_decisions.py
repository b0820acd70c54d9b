"""Decisions, and the profile that a first contact may become."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import numpy as np
import pytest
from sqlalchemy import select
from websockets import ConnectionClosed

from common.errors import MienError
from server.reports.report import build_report
from server.sessions import decisions
from server.sessions.decisions import DecisionRequest
from server.sessions.first_contact import enrol_caller, why_not_enrol
from storage.outbox import Message
from streaming.events import Challenge
from tests.fixtures.postgres import on_both_databases
from tests.support import bearer, code_of


@pytest.fixture
def decide(workspace):
    def add(session_id, outcome, by="desk 1", is_staff=True, **fields):
        wanted = DecisionRequest(outcome=outcome, **fields)
        return workspace.sessions.decide(session_id, wanted, by, is_staff)

    return add


@pytest.fixture
def completed(workspace, new_session):
    workspace.lifecycle.end(session_id := new_session(), "completed")
    return session_id


@pytest.fixture
def first_contact(workspace, new_session, record_call):
    """Makes a completed one. Each connection has about 6 s of speech."""

    def make(connections=2, portrait=False, challenge=None, **options):
        session_id = new_session(None, **options)
        if portrait:
            workspace.sessions.set_portrait(session_id, np.ones(128))
        for _ in range(connections):
            record_call(session_id)
        for status in ("pending", challenge) if challenge else ():
            digits = Challenge(id="chal_1", status=status, digits="1234", seconds=10, attempt=1)
            workspace.lifecycle.record_challenge(session_id, digits)
        workspace.lifecycle.end(session_id, "completed")
        return session_id

    return make


@pytest.fixture
def first_contact_of_the_owner(workspace, new_session):
    """A completed session, recorded as the one that the owner's profile was made from."""
    profile_id = workspace.find_profile("owner").id
    workspace.lifecycle.end(session_id := new_session(None), "completed")
    with workspace.journal.change(session_id) as change:
        change.session.enrolled_as = profile_id
    return session_id


def enrol(workspace, session_id):
    return enrol_caller(workspace.jobs, session_id, "newcomer", True, "desk 1")


@on_both_databases
def test_decisions_are_appended_and_a_stale_one_is_refused(workspace, completed, decide):
    decide(completed, "reject", note="Wrong date of birth", decisions_seen=0)
    with pytest.raises(MienError, match="desk 1 has decided to reject") as refused:
        decide(completed, "approve", "desk 2", decisions_seen=0)
    assert refused.value.code == "decision_conflict"
    decide(completed, "approve", "desk 2", decisions_seen=1)

    report = build_report(workspace.database, completed)
    assert [(x["outcome"], x["note"], x["by"]) for x in report["decisions"]] == [
        ("reject", "Wrong date of birth", "desk 1"),
        ("approve", None, "desk 2"),
    ]
    assert report["decision"] == report["decisions"][-1]
    with workspace.database() as db:
        sent = db.scalars(select(Message.body).filter_by(type="session.decided")).all()
    assert report["decisions"] in [json.loads(body)["data"]["decisions"] for body in sent]


@on_both_databases
def test_of_decisions_at_one_moment_none_is_lost_and_one_is_first(workspace, completed, decide):
    def try_it(seen):
        with suppress(MienError):
            decide(completed, "approve", decisions_seen=seen)

    for seen, total in ((0, 1), (None, 9)):
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(try_it, [seen] * 8))
        assert len(workspace.sessions.get(completed).decisions) == total


def test_a_link_cannot_fill_a_session_so_that_staff_cannot_decide(completed, decide, monkeypatch):
    monkeypatch.setattr(decisions, "MAX_DECISIONS_BY_LINK", 1)
    decide(completed, "approve", is_staff=False)
    with pytest.raises(MienError, match="Only staff"):
        decide(completed, "approve", is_staff=False)
    decide(completed, "reject")


def test_a_first_contact_is_offered_only_if_it_can_be_enrolled(workspace, first_contact, decide):
    decide(rejected := first_contact(), "reject")
    decide(rejected, "escalate")
    refused = {
        rejected: "was rejected",
        first_contact(connections=1): "a profile needs 10 s",
        first_contact(portrait=True): "compared with the portrait",
        first_contact(liveness="challenge"): "did not pass the spoken digits",
        first_contact(liveness="challenge", challenge="interrupted"): "did not pass",
        first_contact(challenge="misheard"): "Spoken digits counted against the caller",
    }
    for session_id, cause in refused.items():
        assert cause in why_not_enrol(workspace.sessions.get(session_id))
        with pytest.raises(MienError, match=cause):
            enrol(workspace, session_id)
    assert len(workspace.profiles.all()) == 1

    passed = first_contact(liveness="challenge", challenge="passed")
    assert why_not_enrol(workspace.sessions.get(passed)) is None
    assert enrol(workspace, passed).status == "processing"
    assert "already" in why_not_enrol(workspace.sessions.get(passed))


@on_both_databases
def test_an_enrolment_that_failed_or_was_rejected_can_be_tried_again(
    workspace, first_contact, decide
):
    session_id = first_contact()
    workspace.jobs.fail(enrol(workspace, session_id), MienError("enrolment_failed", "It died."))
    assert why_not_enrol(workspace.sessions.get(session_id)) is None

    enrol(workspace, session_id)
    job = workspace.jobs.claim()
    decide(session_id, "reject")
    assert not workspace.jobs.renew(job, 0.5)
    assert workspace.profiles.get(job.id).error["code"] == "first_contact_rejected"

    decide(session_id, "approve")
    last = enrol(workspace, session_id)
    assert [x.id for x in workspace.profiles.all() if x.name == "newcomer"] == [last.id]
    assert workspace.sessions.get(session_id).enrolled_as == last.id

    workspace.jobs.fail(last, MienError("different_people", "There are two."))
    assert "enrolment link instead" in why_not_enrol(workspace.sessions.get(session_id))
    with pytest.raises(MienError, match="the same face throughout"):
        enrol(workspace, session_id)


@on_both_databases
def test_rejecting_a_first_contact_suspends_its_profile_and_loses_nothing(
    workspace, new_session, record_call, decide, first_contact_of_the_owner
):
    profile_id = workspace.find_profile("owner").id
    first = first_contact_of_the_owner
    assert record_call(going_on := new_session())[-1].event.verdict == "genuine"
    clips = workspace.profiles.packed_clips(profile_id)

    assert decide(first, "reject", "agent link", is_staff=False) == [going_on]
    assert workspace.lifecycle.end(going_on, "completed") == "cancelled"
    for outcome, is_staff in (("escalate", True), ("approve", False)):
        decide(first, outcome, is_staff=is_staff)
        with pytest.raises(MienError, match="suspended"):
            workspace.examiner(profile_id)

    decide(first, "approve")
    assert workspace.examiner(profile_id)
    assert workspace.profiles.packed_clips(profile_id) == clips


def test_rejection_and_erasure_reach_those_who_are_following_a_session(
    mien, first_contact_of_the_owner
):
    def heard_while(request):
        session = server.new_session()
        with server.subscribe(session["id"], session["viewer_token"]) as socket:
            assert request().is_success
            last = json.loads(socket.recv(60))
            with pytest.raises(ConnectionClosed):
                socket.recv(60)
        status = server.http.get(
            f"/v1/sessions/{session['id']}", headers=bearer(session["viewer_token"])
        ).status_code
        return last.get("state") or last["error"]["code"], status

    with mien.serve() as server:
        profile_id = server.profile("owner")["id"]
        decide = partial(server.http.put, f"/v1/sessions/{first_contact_of_the_owner}/decision")
        assert heard_while(partial(decide, json={"outcome": "reject"})) == ("cancelled", 200)
        refused = server.http.post("/v1/sessions", json={"profile_id": profile_id})
        assert code_of(refused) == "profile_not_ready"
        assert decide(json={"outcome": "approve"}).json()["enrolled_status"] == "ready"

        ending, status = heard_while(partial(server.http.delete, f"/v1/profiles/{profile_id}"))
        assert ending in ("cancelled", "unauthorized") and status == 401
