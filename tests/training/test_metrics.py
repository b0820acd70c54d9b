import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from training.calibration.logistic import fit_line
from training.evaluation.metrics import Contest, rate

side = st.lists(st.tuples(st.just("one"), st.none() | st.integers(0, 4)), min_size=1, max_size=8)


@given(side, side)
def test_auc_counts_pairs_and_a_missing_score_ties(owners, others):
    wins = [
        0.5 if None in (high, low) or high == low else high > low
        for _, high in owners
        for _, low in others
    ]
    assert Contest(owners, others).auc().value == pytest.approx(100 * np.mean(wins), abs=0.01)


def test_the_equal_error_rate_of_two_bells():
    random = np.random.default_rng(0)
    owners, others = (
        [(str(n % 40), x) for n, x in enumerate(random.normal(mean, 1, 4000))] for mean in (2, 0)
    )
    eer = Contest(owners, others).eer()
    assert eer.low < 15.87 < eer.high < eer.low + 3


def test_no_scores_give_no_equal_error_rate():
    assert Contest([("one", None)], [("one", 1.0)]).eer() is None


def test_more_clips_of_the_same_people_do_not_narrow_an_interval():
    outcomes = [(str(person), person < 3) for person in range(10)]
    assert rate(outcomes) == rate(outcomes * 50)
    assert rate(outcomes).low < rate(outcomes).value == 30 < rate(outcomes).high


def test_a_line_is_recovered_and_a_wrong_sign_is_dropped():
    random = np.random.default_rng(0)
    inputs = random.standard_normal((20_000, 2))
    ones = np.ones(20_000)
    is_owner = random.logistic(size=20_000) < inputs @ [-1.5, 0.2] + 1
    line = fit_line(inputs, is_owner, ones, ones, sign=-1)
    assert [*line.slopes, line.bias] == pytest.approx([-1.5, 0, 1], abs=0.1)
