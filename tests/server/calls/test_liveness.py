"""When mien asks for digits by itself, across connections. The answers are scripted."""

import math
from functools import partial

import numpy as np
import pytest

from server.calls.challenger import Challenger
from server.reports.report import build_report
from server.sessions.feed import Notice
from server.sessions.lifecycle import MAX_CHALLENGES
from streaming.hints import HintCode
from streaming.pipeline import Second
from streaming.verdict.challenge_history import MAX_SECONDS_WITHOUT_A_PAUSE
from tests.streaming.test_verdict import OWNER, steps

TALK = [OWNER] * 5
PAUSE = [HintCode.NO_SPEECH]


class Connection:
    """Stores and asks as a call's worker does. Each has a new `Challenger`, as on any replica."""

    def __init__(self, services, session_id, second):
        self._record = partial(services.lifecycle.record, session_id)
        self._second = second
        before = services.lifecycle.go_live(session_id)
        self._seconds = before.history.seconds
        self.tally = before.history.tally
        self.challenger = Challenger(partial(services.lifecycle.record_challenge, session_id))

    def play(self, seconds):
        for step in steps(seconds, start=self._seconds):
            self.tally = self.tally.after(step)
            step.verdict = self.tally.verdict
            voice = np.full_like(self._second.voice, step.type == "score")
            due = self.tally.challenges.attempt_due(self.tally.needs_challenge, not voice.any())
            self._record(1, Second(step, self._second, voice, None, None, due))
            if due:
                self.challenger.ask_once(due)
        self._seconds += len(seconds)
        return self

    def answer(self, *statuses):
        for status in statuses:
            settled = self.challenger.take_new(math.inf).model_copy(update={"status": status})
            self.challenger.settle(settled)
            self.tally = self.tally.after(settled)
        return self


class Session:
    def __init__(self, services, session_id, second):
        self.connect = partial(Connection, services, session_id, second)
        self._services = services
        self._id = session_id

    def challenges(self):
        events = self._services.sessions.events(self._id, 0)
        return list({x["id"]: x for x in events if x["type"] == "challenge"}.values())

    def asked(self):
        return [(challenge["attempt"], challenge["status"]) for challenge in self.challenges()]

    def end(self):
        self._services.lifecycle.end(self._id, "completed")
        report = build_report(self._services.database, self._id)
        return report["reason"]["code"] if report["reason"] else report["verdict"]


@pytest.fixture
def session(services, new_session, seconds, travel):
    def create(name="owner", liveness="challenge"):
        return Session(services, new_session(name, liveness=liveness), seconds["owner"][0])

    return create


@pytest.mark.parametrize("name", ["owner", None], ids=["enrolled", "first contact"])
def test_digits_come_once_at_the_first_pause_after_speech(session, name):
    call = session(name)
    caller = call.connect().play(PAUSE * 3 + TALK)
    assert call.asked() == []
    caller.play(PAUSE).answer("passed").play((TALK + PAUSE) * 4)
    assert call.asked() == [(1, "passed")]


def test_a_recording_that_never_pauses_is_asked_all_the_same(session):
    call = session()
    call.connect().play([OWNER] * MAX_SECONDS_WITHOUT_A_PAUSE)
    assert call.asked() == [(1, "pending")]


def test_a_call_that_ends_before_it_is_asked_has_its_own_reason(session):
    call = session()
    call.connect().play(TALK)
    assert call.end() == "challenge_not_asked"


def test_an_attested_call_is_not_asked(session):
    call = session(liveness="attested")
    call.connect().play((TALK + PAUSE) * 3)
    assert (call.asked(), call.end()) == ([], "genuine")


def test_an_agent_who_asks_first_is_not_followed_by_mien(session):
    call = session()
    caller = call.connect().play(PAUSE)
    caller.challenger.ask()
    caller.play(TALK + PAUSE).answer("passed").play(TALK + PAUSE)
    assert (call.asked(), call.end()) == ([(1, "passed")], "genuine")


@pytest.mark.parametrize(
    ("after_the_rejoin", "answers", "ending"),
    [
        (PAUSE * 2, [], "genuine"),
        (TALK, [], "challenge_lapsed"),
        (TALK + PAUSE, ["passed"], "genuine"),
    ],
    ids=["silent", "a recording takes over", "the owner is back"],
)
def test_a_pass_vouches_for_no_speech_after_a_rejoin(session, after_the_rejoin, answers, ending):
    call = session()
    call.connect().play(TALK + PAUSE).answer("passed")
    caller = call.connect().play(after_the_rejoin)
    assert caller.tally.verdict == "inconclusive"
    caller.answer(*answers)
    assert call.end() == ending


@pytest.mark.parametrize("liveness", ["challenge", "attested"])
@pytest.mark.parametrize("has_hung_up", [True, False], ids=["reload", "lost replica"])
def test_digits_cut_short_are_asked_again_after_a_rejoin(session, liveness, has_hung_up):
    call = session(liveness=liveness)
    caller = call.connect().play(TALK)
    caller.challenger.ask()
    if has_hung_up:
        caller.challenger.hang_up("interrupted")
    call.connect().play(PAUSE).answer("passed").play(TALK)
    assert (call.asked(), call.end()) == ([(1, "interrupted"), (1, "passed")], "genuine")


def test_a_rejoin_gives_no_further_tries(session):
    call = session()
    call.connect().play(TALK + PAUSE).answer("misheard", "unanswered")
    call.connect().play(PAUSE).answer("misheard")
    call.connect().play(TALK + PAUSE)
    assert call.asked() == [(1, "misheard"), (2, "unanswered"), (3, "interrupted"), (3, "misheard")]
    assert call.end() == "challenge_not_passed"


def test_reloading_for_other_digits_uses_up_the_sessions_challenges(session):
    call = session()
    for _ in range(MAX_CHALLENGES + 2):
        caller = call.connect().play(TALK + PAUSE)
        caller.challenger.hang_up("interrupted")
    assert call.asked() == [(1, "interrupted")] * MAX_CHALLENGES
    assert call.end() == "challenge_interrupted"


def test_a_rejoin_erases_no_still_lips_and_the_caller_is_not_told_of_them(session):
    call = session()
    call.connect().play(TALK + PAUSE).answer("lips_still")
    call.connect().play(PAUSE).answer("passed").play(TALK)
    assert call.end() == "lips_still"
    notice = Notice.of(call.challenges()[0])
    assert "lips" in notice.text and "lips" not in notice.callers_text
