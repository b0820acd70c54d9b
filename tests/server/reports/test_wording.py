"""The table of wording is whole, and a report states only what was observed."""

import ast
import re
from functools import reduce
from pathlib import Path
from typing import get_args

import pytest
from hypothesis import given

from detector.calibration.fusion import Outcome
from detector.checks.catalogue import CHECK_NAMES
from server.reports.wording import describe_call
from server.tables import ENDED, Liveness
from streaming import wording
from streaming.events import ChallengeStatus, Verdict
from streaming.hints import HintCode
from streaming.verdict import challenge_history, tally
from streaming.verdict.result import NextStep
from streaming.verdict.tally import Tally
from tests.streaming.test_verdict import OWNER, answers, any_call, final, steps

PRESENT = re.compile(r"\b(is|are|has|please|keep)\b", re.IGNORECASE)
FINE = {"talking_identity": 3, "face_shape": 3, "mouth_texture": 3}


def described(seconds, liveness="attested"):
    events = list(steps(seconds))
    tally = reduce(Tally.after, events, Tally(needs_challenge=liveness == "challenge"))
    bodies = [{"at": "", **event.model_dump(mode="json")} for event in events]
    return describe_call(tally.result(4), bodies, liveness, checks_off=()).model_dump()


def returned_codes(module):
    """The strings in the `return` statements of the functions that give a reason's code."""
    return {
        constant.value
        for function in ast.walk(ast.parse(Path(module.__file__).read_text()))
        if isinstance(function, ast.FunctionDef)
        and function.returns
        and ast.unparse(function.returns) in ("str", "str | None")
        for statement in ast.walk(function)
        if isinstance(statement, ast.Return)
        for constant in ast.walk(statement)
        if isinstance(constant, ast.Constant) and isinstance(constant.value, str)
    }


def test_every_code_has_its_words_and_no_words_are_left_over():
    reasons = returned_codes(tally) | returned_codes(challenge_history) | set(ENDED)
    assert set(wording.REASONS) == reasons - {"completed"}
    assert set(wording.HINTS) == set(HintCode)
    assert set(wording.CHECKS) == set(CHECK_NAMES)
    statuses = set(get_args(ChallengeStatus))
    assert set(wording.CHALLENGES["digits"]) == statuses
    for table in (wording.CHALLENGES["movements"], *wording.CHALLENGES_TO_CALLER.values()):
        assert set(table) == statuses - {"lips_still"}
    assert set(wording.MEANINGS) == set(get_args(Verdict))
    assert set(wording.NEXT_STEPS) == set(get_args(NextStep))
    assert set(wording.LIVENESS) == {*get_args(Liveness), None}
    assert set(wording.LABELS) > set(get_args(Outcome))


@pytest.mark.parametrize("table", [wording.HINTS, wording.REASONS, *wording.CHALLENGES.values()])
def test_each_observation_has_a_past_form_of_its_own(table):
    pasts = [words.past for words in table.values()]
    assert len(set(pasts)) == len(pasts)
    assert [past for past in pasts if PRESENT.search(past.split(". ")[0])] == []


@given(any_call)
def test_a_finished_call_asks_nothing_of_the_caller(call):
    reason = final(call, min_speech=4).reason
    assert reason is None or not PRESENT.search(reason.message.split(". ")[0])


@pytest.mark.parametrize("code", sorted(set(HintCode) - {HintCode.LISTENING}))
def test_an_unscored_stretch_names_its_own_obstacle(code):
    bodies = [{**step.model_dump(), "owner_in_view": False} for step in steps([code] * 3)]
    [stretch] = describe_call(Tally().result(), bodies, None, ()).timeline.flagged
    assert stretch.message.startswith(wording.HINTS[code].past)
    assert ("No speech" in stretch.message) == (code == HintCode.NO_SPEECH)


@pytest.mark.parametrize(
    "call",
    [
        [HintCode.OVERLOADED] * 9 + [{**FINE, "mouth_texture": -2.5}] * 3,
        [{**FINE, "mouth_texture": -0.4}] * 20,
        [FINE] * 20 + [{**FINE, "mouth_texture": -2.5}] * 3,
        [{**FINE, "face_shape": -6, "mouth_texture": -0.3}] * 20,
    ],
    ids=["brief", "weak", "a moment of a long call", "another check accuses"],
)
def test_a_check_that_only_leaned_is_no_finding(call):
    report = described(call)
    assert "generated mouths" not in str(report)
    assert report["explanations"]["mouth_texture"]["finding"] in ("unclear", "pass")
    assert report["timeline"]["flagged"][-1]["kind"] != "unseen"


def test_a_check_that_failed_clearly_and_for_long_is_a_finding():
    report = described([{**FINE, "mouth_texture": -4}] * 8)
    [stretch] = report["timeline"]["flagged"]
    assert (stretch["kind"], report["explanations"]["mouth_texture"]["finding"]) == (
        "failed",
        "fail",
    )
    assert "generated" in stretch["message"]


@pytest.mark.parametrize(
    ("statuses", "finding", "text"),
    [
        ([], "not_run", "before a challenge was asked"),
        (["interrupted"], "unclear", "cut short"),
        (["passed", "interrupted"], "unclear", "cut short"),
        (["misheard", "interrupted"], "fail", "No right answer"),
        (["lips_still", "passed"], "fail", "lips did not move"),
        (["interrupted", "passed"], "pass", "said the random digits"),
    ],
)
def test_the_digits_are_reported_as_they_went(statuses, finding, text):
    explained = described([OWNER] * 8 + answers(*statuses), "challenge")["explanations"][
        "challenge"
    ]
    assert explained["finding"] == finding
    assert text in explained["text"]
