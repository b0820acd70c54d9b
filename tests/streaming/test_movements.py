"""The challenge of movements, on a drawn head that is really tracked."""

from collections import Counter
from dataclasses import replace
from functools import reduce

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from detector.features import Features, Sight
from detector.units import FPS, SAMPLE_RATE
from server.sessions.lifecycle import COUNTS_AS, MAX_CHALLENGES
from streaming.challenges.answer import MAX_GUESSES
from streaming.challenges.movements import (
    LENGTH,
    MOVEMENTS,
    START_FRAMES,
    MovementReader,
    new_movements,
)
from streaming.events import Challenge, Hint, Score, Span
from streaming.hints import HintCode
from streaming.pipeline import CALL, Pipeline
from streaming.synthetic import STRANGER
from streaming.verdict.tally import Tally

ORDER = ["left", "up", "closer", "right", "down", "left"]


@pytest.fixture(scope="module")
def moving(features_of, movement):
    return lambda *names, **who: Features.join([features_of(movement(x, **who)) for x in names])


@pytest.fixture(scope="module")
def answer(examiner):
    def status(call):
        pipeline = Pipeline(CALL, examiner)
        asked = Challenge(
            id="c", kind="movements", digits="", movements=ORDER, seconds=26, attempt=1
        )
        pipeline.listen_for(asked)
        for start in range(0, len(call), FPS):
            second = pipeline._judge(call[start : start + FPS], np.zeros(SAMPLE_RATE, np.float32))
            if second.answered:
                return second.answered.status
        return "pending"

    return status


def test_only_the_whole_order_passes(answer, moving):
    assert answer(moving("rest", *ORDER)) == "passed"
    assert answer(moving("rest", "rest", *ORDER[:3], "rest", *ORDER[3:])) == "passed"
    assert answer(moving("rest", *ORDER[:-1], "rest")) == "pending"
    assert answer(moving("rest", *ORDER[:-1], "right")) == "misheard"
    assert answer(moving("rest", "down", *ORDER)) == "misheard"
    assert answer(moving(*["rest"] * 13)) == "unanswered"


def test_it_must_be_the_callers_face_in_one_take(answer, moving):
    whole = moving("rest", *ORDER)
    other = moving(ORDER[2], persona=STRANGER)
    assert answer(Features.join([whole[:150], other, whole[200:]])) == "misheard"

    placement = whole.placement.copy()
    placement[150:, 0] += placement[150, 2]
    assert answer(replace(whole, placement=placement)) == "misheard"

    def hidden(frames, sight):
        sights = whole.sight.copy()
        sights[frames] = sight
        return answer(replace(whole, sight=sights))

    assert hidden(slice(20, 45), Sight.NO_FACE) == "misheard"
    assert hidden(slice(100, 101), Sight.SECOND_FACE) == "misheard"
    assert hidden(slice(124, 128), Sight.TURNED_AWAY) == "passed"


@given(
    st.lists(st.tuples(st.sampled_from(MOVEMENTS), st.floats(1.4, 3), st.integers(20, 80))),
    st.integers(0, 100),
)
def test_movements_of_any_size_and_pace_are_read_through_a_sway(made, seed):
    reader = MovementReader()
    towards = dict(
        zip(MOVEMENTS, [(1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0), (0, 0, 1)], strict=True)
    )
    path = [np.zeros((START_FRAMES, 3))]
    for name, size, frames in made:
        path.append(np.outer(size * np.sin(np.linspace(0, np.pi, frames)) ** 2, towards[name]))
    path = np.concatenate(path)
    path += np.random.default_rng(seed).uniform(-0.15, 0.15, path.shape)
    for turn, nod, size in path:
        reader.add(np.array([turn, -turn, nod, -nod, size]))
    assert reader.made == [name for name, *_ in made]


def test_no_recording_has_one_chance_in_a_thousand_of_a_session():
    orders = [new_movements() for _ in range(5000)]
    assert all(len(x) == LENGTH and all(map(str.__ne__, x, x[1:])) for x in orders)
    assert max(Counter(map(tuple, orders)).values()) < 15
    chances = {"digits": MAX_GUESSES / 46_060, "movements": 1 / (5 * 4 ** (LENGTH - 1))}
    assert MAX_CHALLENGES * max(chances[x] / COUNTS_AS[x] for x in chances) < 1 / 1000


def test_an_unattended_caller_may_take_time_but_must_earn_trust_on_each_connection():
    def verdict(*parts, is_unattended=True):
        events = []
        for part in parts:
            span = Span(start=max(0, len(events) - 1), end=len(events) + 1)
            if isinstance(part, float):
                events.append(Score(window=span, score=part, checks={}, evidence={}, new_speech=1))
            else:
                events.append(Hint.of(part, span))
                events[-1].rejoined = part == HintCode.NO_MEDIA
        return reduce(Tally.after, events, Tally(is_unattended=is_unattended)).result().verdict

    dark = [HintCode.TOO_DARK] * 30
    good = [0.95] * 10
    assert verdict(*dark, *good) == "genuine"
    assert verdict(*dark, *good, is_unattended=False) == "inconclusive"
    assert verdict(*good, *dark, *good) == "inconclusive"
    assert verdict(*good, *dark, HintCode.NO_MEDIA, *good) == "genuine"
    assert verdict(*good, HintCode.NO_MEDIA, HintCode.NO_SPEECH) == "inconclusive"
    assert verdict(*[0.01] * 8, HintCode.NO_MEDIA, *good) == "suspect"
