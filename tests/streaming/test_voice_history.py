"""What a voice that fails in some windows does to a whole call."""

from functools import reduce

import pytest
from hypothesis import given
from hypothesis import strategies as st

from detector.calibration.fusion import Judgement
from streaming.events import Score, Span
from streaming.verdict.tally import Tally

OWN = 3.0
OTHER = -3.0


def final(voices):
    """A second of speech for each evidence of the voice. All else is in order."""
    scores = (
        Score.of(
            Judgement({"talking_identity": 3.0}, 3.0).with_veto("voice_match", voice),
            Span(start=max(0, end - 8), end=end),
            new_speech=1,
        )
        for end, voice in enumerate(voices, 1)
    )
    result = reduce(Tally.after, scores, Tally()).result()
    return result.verdict, result.reason and result.reason.code, result.checks["voice_match"]


def test_an_odd_moment_in_each_minute_does_not_cost_an_owner_a_long_call():
    assert final(([OWN] * 20 + [-8] * 8 + [OWN] * 32) * 10) == ("genuine", None, "pass")


def test_a_fuller_window_replaces_the_first_few_words():
    assert final([None, None, -3, -2, 0.3, 0.5, 0.5, 0.5]) == ("genuine", None, "pass")


@pytest.mark.parametrize(
    "voices",
    [
        [OTHER] * 6,
        [OWN] * 300 + [OTHER] * 5,
        [OWN] * 150 + [-1.5, -1, 0.5] * 50 + [0.5] * 8,
        [OTHER] * 20 + [OWN] * 280,
        [OWN] * 140 + [OTHER] * 20 + [OWN] * 140,
    ],
    ids=["throughout", "at the end", "a near voice", "at the start", "in the middle"],
)
def test_another_voice_is_sent_to_review(voices):
    assert final(voices) == ("inconclusive", "other_voice", "fail")


@given(st.lists(st.none() | st.floats(-8, 8), max_size=60))
def test_no_voice_accuses_alone(voices):
    verdict, reason, _ = final(voices)
    assert verdict != "suspect" and reason != "doubted"
