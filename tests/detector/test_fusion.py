from hypothesis import given
from hypothesis import strategies as st

from detector.checks.fusion import fuse, outcomes, probability

log_odds = st.floats(-10, 10)


@given(talking=log_odds, shape=log_odds)
def test_face_shape_never_raises_a_score(talking, shape):
    assert fuse({"talking_identity": talking, "face_shape": shape}) < talking


@given(talking=log_odds, shape=log_odds)
def test_a_failed_check_is_never_outweighed(talking, shape):
    evidence = {"talking_identity": talking, "face_shape": shape}
    if "fail" in outcomes(evidence).values():
        assert fuse(evidence) < 0


def test_a_check_that_did_not_run_has_not_passed():
    assert outcomes({"face_shape": 9}) == {"talking_identity": "not_run", "face_shape": "pass"}
    assert probability(fuse({"face_shape": 9})) < 0.5
