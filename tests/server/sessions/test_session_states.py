"""Whatever callers, agents, replicas and time do to a session, in any order, on both databases."""

import asyncio
from contextlib import contextmanager
from datetime import timedelta
from itertools import pairwise

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from sqlalchemy import select

from common.errors import MienError
from common.times import now
from server.calls.challenger import Challenger
from server.fleet.leases import CALL, TERM, Leases
from server.sessions.decisions import DecisionRequest
from server.sessions.journal import NEXT_STATES
from server.sessions.lifecycle import RECONNECT_GRACE
from server.sessions.store import SessionRequest
from server.tables import ENDED
from storage.outbox import Message
from streaming.pipeline import RECORDING, Pipeline
from tests.fixtures.postgres import on_both_databases
from tests.support import DESK

LIFETIME = timedelta(seconds=100)


@contextmanager
def refused_unless(is_allowed):
    if is_allowed:
        yield
    else:
        with pytest.raises(MienError):
            yield


class OneSession(RuleBasedStateMachine):
    """No replica renews its lease or learns that it lost it, as if each had frozen."""

    def __init__(self, services, travel, second):
        super().__init__()
        self.services = services
        self.travel = travel
        self.second = second
        self.id = services.sessions.create(
            SessionRequest(expires_in=LIFETIME.seconds), DESK
        ).session_id
        self.calls = []  # the last one is the session's, and those before it were replaced
        self.state = "created"
        self.expires_at = now() + LIFETIME
        self.heard_at = self.leased_until = self.final = None
        self.is_asking = False

    @property
    def has_expired(self):
        return self.state == "created" and now() >= self.expires_at

    @property
    def is_open(self):
        return self.state not in ENDED and not self.has_expired

    @rule()
    def call_another_replica(self):
        leases = Leases(self.services.database)
        is_free = self.leased_until is None or self.leased_until < now()
        assert (asyncio.run(leases.take(CALL + self.id)) == leases.replica) == is_free
        if not is_free:
            return
        self.leased_until = now() + TERM
        self.calls.append(call := self.services.lifecycle.of_calls_on(leases.replica))
        with refused_unless(self.is_open):
            call.go_live(self.id)
            self.state = "live"
            self.heard_at = now()
            self.is_asking = False

    @precondition(lambda self: self.calls)
    @rule(back=st.integers(1, 2))
    def store_a_second(self, back):
        call = self.calls[-back:][0]
        with refused_unless(self.is_open and call is self.calls[-1]):
            call.record(self.id, 1, self.second)
            self.heard_at = now()

    @precondition(lambda self: self.calls and not self.is_asking)
    @rule(back=st.integers(1, 2))
    def ask_for_digits(self, back):
        call = self.calls[-back:][0]
        with refused_unless(self.is_open and call is self.calls[-1]):
            Challenger(lambda asked: call.record_challenge(self.id, asked)).ask()
            self.is_asking = True
            self.heard_at = now()

    @rule(seconds=st.sampled_from([5, 5, 31, 61]))
    def wait_and_sweep(self, seconds):
        self.travel(seconds=seconds)
        self.services.lifecycle.end_the_overdue()
        if self.has_expired:
            self.state = "expired"
        elif self.state == "live" and now() - self.heard_at > RECONNECT_GRACE:
            self.state = "completed"

    @precondition(lambda self: len(self.calls) != 1)  # or few sessions would see a second call
    @rule(state=st.sampled_from(["completed", "cancelled"]))
    def end(self, state):
        entered = None if self.state in ENDED else state
        assert self.services.lifecycle.end(self.id, state) == entered
        self.state = entered or self.state

    @rule()
    def decide(self):
        with refused_unless(self.state == "completed"):
            self.services.sessions.decide(self.id, DecisionRequest(outcome="reject"), DESK)

    @invariant()
    def the_record_is_whole(self):
        session = self.services.sessions.get(self.id)
        events = self.services.sessions.events(self.id, 0)
        assert session.state == self.state
        assert [event["seq"] for event in events] == [*range(1, session.last_seq + 1)]

        states = [event["state"] for event in events if event["type"] == "state"]
        assert all(new in NEXT_STATES[old] for old, new in pairwise(["created", *states]))
        with self.services.database() as db:
            sent = db.scalars(select(Message.type).filter_by(subject=self.id)).all()
        sent = [kind for kind in sent if kind != "session.decided"]
        assert sorted(sent) == sorted(f"session.{state}" for state in states)

        digits = {event["id"]: event["status"] for event in events if event["type"] == "challenge"}
        assert [*digits.values()].count("pending") == (self.is_asking and self.state == "live")
        if self.state in ENDED:
            self.final = self.final or (session.result, events)
            assert self.final == (session.result, events)


@on_both_databases
def test_a_session_follows_its_rules(services, travel, examiner, seconds):
    [hinted] = Pipeline(RECORDING, examiner).run_features(seconds["owner"][0])
    run_state_machine_as_test(
        lambda: OneSession(services, travel, hinted),
        settings=settings(max_examples=25, stateful_step_count=16),
    )
