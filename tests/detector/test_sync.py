import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from detector.measures.filters import delay, smooth
from detector.measures.traits import synchronise

seeds = st.integers(0, 1000)


def speech(seed):
    random = np.random.default_rng(seed)
    return random.standard_normal((200, 10), np.float32), random.random(200) < 0.9


@given(seeds, st.integers(-12, 12))
def test_an_offset_of_up_to_480_ms_is_found(seed, late):
    lips, mask = speech(seed)
    found = synchronise(delay(lips, late), lips, mask, np.eye(10))
    assert found.offset == -late
    assert found.agreement > 0.7


@given(seeds)
def test_other_words_agree_at_no_offset(seed):
    lips, mask = speech(seed)
    assert synchronise(speech(seed + 1)[0], lips, mask, np.eye(10)).agreement < 0.2


@given(seeds, st.floats(0.5, 6))
def test_smoothing_ignores_rows_that_are_not_valid(seed, width):
    junk, mask = speech(seed)
    steady = np.where(mask[:, None], 3.0, 100 * junk)
    assert smooth(steady, mask, width)[mask] == pytest.approx(3.0, abs=1e-3)
