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
from server.sessions.enrolling.first_contact import why_not_enrol
from server.tables import Credential
from storage.outbox import Message
from streaming.events import Challenge
from tests.fixtures.postgres import on_both_databases
from tests.support import DESK, bearer, code_of, refused_with


@pytest.fixture
def decide(services):
    def add(session_id, outcome, by="desk 1", is_staff=True, **fields):
        who = Credential(name=by, role="agent" if is_staff else "session_agent")
        wanted = DecisionRequest(outcome=outcome, **fields)
        return services.sessions.decide(session_id, wanted, who)

    return add


@pytest.fixture
def completed(services, new_session):
    services.lifecycle.end(session_id := new_session(), "completed")
    return session_id


@pytest.fixture
def first_contact(services, new_session, record_call):
    """Makes a completed one. Each connection has about 6 s of speech."""

    def make(connections=2, portrait=False, challenge=None, **options):
        session_id = new_session(None, **options)
        if portrait:
            services.sessions.set_portrait(session_id, np.ones(128), DESK)
        for _ in range(connections):
            record_call(session_id)
        for status in ("pending", challenge) if challenge else ():
            digits = Challenge(id="chal_1", status=status, digits="1234", seconds=10, attempt=1)
            services.lifecycle.record_challenge(session_id, digits)
        services.lifecycle.end(session_id, "completed")
        return session_id

    return make


@pytest.fixture
def first_contact_of_the_owner(services, new_session):
    """A completed session, recorded as the one that the owner's profile was made from."""
    profile_id = services.profiles.find("owner").id
    services.lifecycle.end(session_id := new_session(None), "completed")
    with services.journal.change(session_id) as change:
        change.session.enrolled_as = profile_id
    return session_id


def enrol(services, session_id):
    return services.sessions.enrol_caller(session_id, "newcomer", True, DESK)


@on_both_databases
def test_decisions_are_appended_and_a_stale_one_is_refused(services, completed, decide):
    decide(completed, "reject", note="Wrong date of birth", decisions_seen=0)
    with refused_with("decision_conflict"):
        decide(completed, "approve", "desk 2", decisions_seen=0)
    decide(completed, "approve", "desk 2", decisions_seen=1)

    report = build_report(services.database, completed)
    assert [(x["outcome"], x["note"], x["by"]) for x in report["decisions"]] == [
        ("reject", "Wrong date of birth", "desk 1"),
        ("approve", None, "desk 2"),
    ]
    assert report["decision"] == report["decisions"][-1]
    with services.database() as db:
        sent = db.scalars(select(Message.body).filter_by(type="session.decided")).all()
    assert report["decisions"] in [json.loads(body)["data"]["decisions"] for body in sent]


@on_both_databases
def test_of_decisions_at_one_moment_none_is_lost_and_one_is_first(services, completed, decide):
    def try_it(seen):
        with suppress(MienError):
            decide(completed, "approve", decisions_seen=seen)

    for seen, total in ((0, 1), (None, 9)):
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(try_it, [seen] * 8))
        assert len(services.sessions.get(completed).decisions) == total


def test_a_link_cannot_fill_a_session_so_that_staff_cannot_decide(completed, decide, monkeypatch):
    monkeypatch.setattr(decisions, "MAX_DECISIONS_BY_LINK", 1)
    decide(completed, "approve", is_staff=False)
    with refused_with("too_many_decisions"):
        decide(completed, "approve", is_staff=False)
    decide(completed, "reject")


def test_a_first_contact_is_offered_only_if_it_can_be_enrolled(services, first_contact, decide):
    decide(rejected := first_contact(), "reject")
    decide(rejected, "escalate")
    refused = {
        rejected: "was rejected",
        first_contact(connections=1): "a profile needs 10 s",
        first_contact(portrait=True): "compared with the portrait",
        first_contact(liveness="challenge"): "did not pass the challenge",
        first_contact(liveness="challenge", challenge="interrupted"): "did not pass",
        first_contact(challenge="misheard"): "Challenge counted against the caller",
    }
    for session_id, cause in refused.items():
        assert cause in why_not_enrol(services.sessions.get(session_id))
        with pytest.raises(MienError, match=cause):
            enrol(services, session_id)
    assert len(services.profiles.all()) == 1

    passed = first_contact(liveness="challenge", challenge="passed")
    assert why_not_enrol(services.sessions.get(passed)) is None
    assert enrol(services, passed).status == "processing"
    assert "already" in why_not_enrol(services.sessions.get(passed))


@on_both_databases
def test_an_enrolment_that_failed_or_was_rejected_can_be_tried_again(
    services, first_contact, decide
):
    session_id = first_contact()
    services.jobs.fail(enrol(services, session_id), MienError("enrolment_failed", "It died."))
    assert why_not_enrol(services.sessions.get(session_id)) is None

    enrol(services, session_id)
    job = services.jobs.claim()
    decide(session_id, "reject")
    assert not services.jobs.renew(job, 0.5)
    assert services.profiles.get(job.id).error["code"] == "first_contact_rejected"

    decide(session_id, "approve")
    last = enrol(services, session_id)
    assert [x.id for x in services.profiles.all() if x.name == "newcomer"] == [last.id]
    assert services.sessions.get(session_id).enrolled_as == last.id

    services.jobs.fail(last, MienError("different_people", "There are two."))
    assert "enrolment link instead" in why_not_enrol(services.sessions.get(session_id))
    with pytest.raises(MienError, match="the same face throughout"):
        enrol(services, session_id)


@on_both_databases
def test_rejecting_a_first_contact_suspends_its_profile_and_loses_nothing(
    services, new_session, record_call, decide, first_contact_of_the_owner
):
    profile_id = services.profiles.find("owner").id
    first = first_contact_of_the_owner
    assert record_call(going_on := new_session())[-1].event.verdict == "genuine"
    clips = services.profiles.packed_clips(profile_id)

    assert decide(first, "reject", "agent link", is_staff=False) == [going_on]
    assert services.lifecycle.end(going_on, "completed") == "cancelled"
    for outcome, is_staff in (("escalate", True), ("approve", False)):
        decide(first, outcome, is_staff=is_staff)
        with refused_with("profile_not_ready"):
            services.profiles.examiner(profile_id)

    decide(first, "approve")
    assert services.profiles.examiner(profile_id)
    assert services.profiles.packed_clips(profile_id) == clips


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
