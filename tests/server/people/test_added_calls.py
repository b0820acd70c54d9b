"""Adding a genuine call to its profile, and what is kept of a call for that."""

import asyncio
import io
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta

import pytest
from sqlalchemy import func, select, update

from common.errors import MienError
from detector.features import Features
from profiles.additions import additions_of
from profiles.enrolment.fit import Enrolment, enrol
from profiles.runner import EnrolmentRunner
from profiles.tables import CallAddition, Profile
from server.sessions import consent, traces
from server.sessions.decisions import DecisionRequest
from server.sessions.enrolling.addition import trusted_seconds
from server.sessions.views import SessionView
from server.tables import Trace
from storage.audit import AuditFilter
from storage.paging import Paging
from streaming.events import Challenge, Span
from streaming.pipeline import CALL, Pipeline
from tests.fixtures.postgres import on_both_databases
from tests.support import DESK, refused_with


@pytest.fixture
def owner(services):
    return services.profiles.find("owner").id


@pytest.fixture(scope="module")
def judged(examiner, seconds):
    """Each person's call, judged once for all tests."""
    policy = replace(CALL, finds_replays=False)
    return {
        who: Pipeline(policy, examiner).run_features(Features.join(parts))
        for who, parts in seconds.items()
    }


@pytest.fixture
def call(services, new_session, judged):
    """Makes a call that has ended, and is approved."""

    def make(who="owner", digits="passed", end="completed", decision="approve", **options):
        session_id = new_session(**options)
        connection = services.lifecycle.go_live(session_id).connection
        for second in judged[who]:
            services.lifecycle.record(session_id, connection, second)
        for status in ("pending", digits) if digits else ():
            asked = Challenge(id="chal_1", status=status, digits="48217", seconds=20, attempt=1)
            services.lifecycle.record_challenge(session_id, asked)
        if end:
            services.lifecycle.end(session_id, end)
        if end == "completed" and decision:
            decide(services, session_id, decision)
        return session_id

    return make


@pytest.fixture
def accept(services, owner, examiner):
    """Stores the waiting call as admitted, without a fit."""

    def finish():
        job = services.profiles.get(owner)
        clips = [
            *services.profiles.clips(owner),
            Features.from_bytes(services.jobs.packed_call(job)),
        ]
        services.jobs.finish(job, Enrolment(clips, examiner.reference, 25, job.checkpoint, "b"))

    return finish


def decide(services, session_id, outcome):
    return services.sessions.decide(session_id, DecisionRequest(outcome=outcome), DESK)


def add(services, session_id):
    services.sessions.add_to_profile(session_id, True, DESK)


def view(services, session_id):
    session = services.sessions.get(session_id)
    return SessionView.of(session, services.sessions.result(session))


def copies(services):
    """How many rows outside the profile's clips hold features."""
    with services.database() as db:
        return sum(db.scalar(select(func.count(x.features))) for x in (Trace, CallAddition))


def actions(services, subject):
    return [
        row.action for row in services.audit.page(Paging(20), AuditFilter(subject=subject)).rows
    ]


@pytest.mark.slow
def test_an_added_call_is_fitted_and_known_as_a_replay_once_its_session_is_erased(
    services, owner, call, new_session, seconds
):
    before = services.profiles.get(owner).speech_seconds
    add(services, session_id := call())
    models = services.models
    asyncio.run(EnrolmentRunner(services.profiles, services.jobs, models, models.runner).run_next())
    assert view(services, session_id).addition.status == "added"
    assert services.profiles.get(owner).speech_seconds > before + 4

    services.sessions.erase(session_id, DESK)
    history = services.lifecycle.go_live(new_session()).history
    assert not history.fingerprints
    pipeline = Pipeline(CALL, services.profiles.examiner(owner), history)
    pipeline.run_features(Features.join(seconds["owner"]))
    assert pipeline.result().reason.code == "replay"


def test_a_call_is_admitted_as_a_video_is(services, owner, seconds, monkeypatch):
    def try_it(who):
        known = services.profiles.clips(owner)
        screen = services.models.examiner()
        enrol([], screen, "cpu", lambda _: None, known, Features.join(seconds[who]))

    with refused_with("different_people"):
        try_it("stranger")
    monkeypatch.setattr("profiles.enrolment.footage.MAX_MINUTES", 25 / 60)
    with refused_with("too_long"):
        try_it("owner")


@on_both_databases
def test_a_call_is_added_once_and_leaves_no_copy(services, owner, call, accept):
    session_id = call()
    assert view(services, session_id).cannot_add is None
    with refused_with("consent_required"):
        services.sessions.add_to_profile(session_id, False, DESK)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(add, [services] * 3, [session_id] * 3))
    assert (view(services, session_id).addition.status, copies(services)) == ("processing", 1)
    accept()
    add(services, session_id)

    [addition] = additions_of(services.profiles.get(owner))
    assert (addition.method, addition.session_id, addition.clips) == ("call", session_id, 1)
    assert (view(services, session_id).addition.status, copies(services)) == ("added", 0)
    assert actions(services, session_id).count("session.add_to_profile") == 1
    assert actions(services, owner)[:2] == ["profile.add_clips", "profile.add_clips.asked"]

    services.people.take_out_addition(owner, addition.id, None, "an admin")
    assert len(services.profiles.clips(owner)) == 2
    assert view(services, session_id).addition.status == "taken_out"
    with refused_with("cannot_add"):
        add(services, session_id)


def test_every_other_call_is_refused_with_its_cause(services, call):
    decide(services, escalated := call(), "escalate")
    refused = {
        call(end=None): "this session is live",
        call(end="cancelled"): "this session is cancelled",
        call("stranger"): "ended genuine",
        call(digits="misheard"): "ended genuine",
        call(digits=None): "did not pass the challenge",
        call(decision=None): "approval",
        call(decision="reject"): "approval",
        escalated: "approval",
        call(name=None): "first contact",
        call(keep_measurements=False): "not kept",
    }
    for session_id, cause in refused.items():
        assert cause in view(services, session_id).cannot_add
        with refused_with("cannot_add"):
            add(services, session_id)


def test_the_profile_must_be_idle_and_a_refusal_is_final(services, owner, call):
    add(services, first := call())
    with refused_with("profile_busy"):
        add(services, second := call())
    services.jobs.fail(services.profiles.get(owner), MienError("different_people", "No."))
    assert view(services, first).addition.error.code == "different_people"
    with refused_with("cannot_add"):
        add(services, first)
    add(services, second)  # it lost nothing by coming too early
    assert copies(services) == 1


def test_only_a_call_that_could_be_added_is_kept_and_only_for_a_day(services, call, travel):
    call("stranger")
    call(digits=None)
    call(end="cancelled")
    declined = call(keep_measurements=False, end=None)
    assert copies(services) == 0
    kept = call()
    assert copies(services) > 0
    statements = [consent.statement(services.sessions.get(x)) for x in (declined, kept)]
    assert ["for a day" in words for words in statements] == [False, True]
    travel(days=1, minutes=1)
    services.people.sweep(timedelta(30), timedelta(100))
    assert copies(services) == 0
    assert "over a day old" in view(services, kept).cannot_add


def test_no_more_is_kept_or_added_than_a_profile_can_take(services, owner, call, monkeypatch):
    def leave_room(seconds):
        survey = {**services.profiles.get(owner).survey, "seconds": 30 * 60 - seconds}
        with services.database.begin() as db:
            db.execute(update(Profile).values(survey=survey))

    monkeypatch.setattr(traces, "MAX_ADDED_SECONDS", 5)
    session_id = call()
    assert copies(services) == 5
    leave_room(3)
    assert "30 minutes" in view(services, session_id).cannot_add
    leave_room(4.5)
    add(services, session_id)
    assert len(Features.from_bytes(services.jobs.packed_call(services.profiles.get(owner)))) == 100


def test_only_seconds_that_were_scored_and_never_low_are_trusted():
    def event(end, length=1, score=None):
        kind = "hint" if score is None else "score"
        window = {"start": end - length, "end": end}
        return {"seq": end, "type": kind, "window": window, "score": score}

    # Second 1 is never scored, and the low window reaches back over second 5.
    events = [event(1), event(2), event(3, 2, 0.9), event(4, 3, 0.9), event(5, 4, 0.9)]
    events += [event(6, 2, 0.4), event(7, 3, 0.9), event(8, 2, 0.9)]
    assert trusted_seconds(events, range(1, 8)) == [2, 3, 4, 7]


@on_both_databases
def test_a_low_score_that_the_verdict_forgives_is_not_added(services, call, judged, monkeypatch):
    call()
    whole = copies(services)
    seconds = [*judged["owner"]]
    end = seconds[3].event.window.end
    dip = {"score": 0.45, "window": Span(start=end - 1, end=end)}
    seconds[3] = replace(seconds[3], event=seconds[3].event.model_copy(update=dip))
    monkeypatch.setitem(judged, "owner", seconds)
    session = services.sessions.get(call())
    assert (session.verdict, session.kept_seconds) == ("genuine", whole - 1)
    assert copies(services) == 2 * whole - 1


@on_both_databases
def test_rejecting_a_call_takes_it_out_however_far_it_has_come(services, owner, call, accept):
    add(services, added := call())
    accept()
    add(services, waiting := call())
    decide(services, waiting, "reject")
    assert view(services, waiting).addition.error.code == "call_rejected"
    assert len(services.profiles.clips(owner)) == 3

    add(services, later := call())  # it would be fitted together with the rejected call
    live = call(end=None)
    assert decide(services, added, "reject") == [live]
    assert len(services.profiles.clips(owner)) == 2
    assert [view(services, x).addition.status for x in (added, later)] == ["taken_out", "refused"]
    with refused_with("profile_refitting"):
        services.profiles.examiner(owner)
    assert "profile.remove_clips" in actions(services, owner)


def test_an_export_holds_a_call_that_waits_to_be_added(services, owner, call):
    add(services, call())
    services.people.export(owner, file := io.BytesIO(), "an admin")
    waiting = services.jobs.packed_call(services.profiles.get(owner))
    assert zipfile.ZipFile(file).read("clips/waiting_call.safetensors") == waiting


@on_both_databases
def test_erasing_a_session_erases_why_it_was_refused_but_not_its_part_of_the_profile(
    services, owner, call, accept
):
    add(services, refused := call())
    services.jobs.fail(services.profiles.get(owner), MienError("different_people", "No."))
    add(services, added := call())
    accept()
    for session_id in (refused, added):
        services.sessions.erase(session_id, DESK)
    with services.database() as db:
        assert not db.scalars(select(CallAddition)).all()
    [addition] = additions_of(services.profiles.get(owner))
    services.people.take_out_addition(owner, addition.id, None, "an admin")
    assert len(services.profiles.clips(owner)) == 2


def test_erasing_the_person_deletes_calls_that_are_kept_or_waiting(services, owner, call):
    add(services, call())
    kept = call()
    services.people.erase(owner, "an admin")
    assert copies(services) == 0
    assert "erased" in view(services, kept).cannot_add
