"""Faces posed by an independent skinning, and the parameters that mien finds in them."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from detector.face.flame import fit
from detector.face.flame.file import read_flame
from tests.fixtures.flame_model import act, film, make_model, write_model

TRACKER_NOISE = [0.0005, 0.0005, 0.002]  # metres


@pytest.fixture(scope="module")
def model():
    return make_model()


@pytest.fixture(scope="module")
def basis(model, checkpoint, tmp_path_factory):
    flame = read_flame(write_model(tmp_path_factory.mktemp("flame"), *model))
    return replace(checkpoint.front_end.on_flame(flame).basis, to_expression=np.eye(53))


@pytest.fixture(scope="module")
def talk(model):
    """The parameters, and their landmarks."""
    truth = act(np.random.default_rng(1), 300)
    return truth, film(*model, **truth)


def rms(values):
    return np.sqrt(np.square(values).mean())


def correlations(found, true):
    return np.array([np.corrcoef(pair)[0, 1] for pair in zip(found.T, true.T, strict=True)])


def test_exact_landmarks_give_back_every_parameter(basis, talk, monkeypatch):
    monkeypatch.setattr(fit, "NOISE", fit.NOISE / 100)  # so that no prior pulls
    truth, landmarks = talk
    found = basis.parameters(landmarks)
    assert rms(found.shape - truth["shape"]) < 0.1
    assert rms(found.expression - truth["expression"]) < 0.01
    assert np.degrees(np.abs(found.jaw - truth["jaw"]).max()) < 0.3


@pytest.mark.parametrize("depth", [1, 0.7])
def test_noisy_landmarks_and_a_wrong_depth_give_them_back_roughly(basis, talk, depth):
    truth, landmarks = talk
    noise = np.random.default_rng(2).normal(size=landmarks.shape) * TRACKER_NOISE
    found = basis.parameters(landmarks * [1, 1, depth] + noise)
    assert rms((found.shape - truth["shape"])[:20]) < 0.3
    assert np.median(correlations(found.expression, truth["expression"])) > 0.72
    assert np.degrees(rms(found.jaw - truth["jaw"])) < 1.8


@given(seed=st.integers(0, 2**32 - 1), opening=st.floats(0, 0.6))
def test_any_opening_is_the_jaws_at_any_size_and_place(model, basis, seed, opening):
    random = np.random.default_rng(seed)
    truth = act(random, 1)
    truth["jaw"][:, 0] = opening  # the one that mimics the jaw
    truth["expression"][:, 0] = 0
    landmarks = film(*model, **truth) * random.uniform(1, 3000) + random.normal(0, 50, 3)
    found = basis.holding(truth["shape"].astype(np.float32)).parameters(landmarks)
    assert found.jaw[0, 0] == pytest.approx(opening, abs=0.03)
    assert abs(found.expression[0, 0]) < 0.5


def test_with_the_persons_shape_a_frame_fits_the_same_in_any_window(basis, talk):
    _, landmarks = talk
    person = basis.holding(basis.flame_shape(landmarks))
    whole = person.parameters(landmarks)
    part = person.parameters(landmarks[240:270])
    assert part.expression == pytest.approx(whole.expression[240:270], abs=0.01)
    alone = basis.parameters(landmarks[240:270])
    assert alone.expression != pytest.approx(whole.expression[240:270], abs=0.01)


def test_a_fit_is_the_jaw_and_expression_of_the_chosen_frames(basis, talk):
    truth, landmarks = talk
    chosen = np.arange(len(landmarks)) % 3 > 0
    expression = basis.fit(np.where(chosen[:, None, None], landmarks, np.nan), chosen).expression
    true = np.hstack([truth["jaw"], truth["expression"]])[chosen]
    assert correlations(expression[chosen], true).min() > 0.85
    assert np.abs(expression.mean(0)).max() < 1e-4
    assert not expression[~chosen].any()


def test_a_tracked_face_keeps_its_shape_and_gestures(basis, checkpoint, features_of, owner_call):
    landmarks = features_of(owner_call).landmarks
    learned = checkpoint.front_end.basis.fit(landmarks)
    fit = basis.fit(landmarks)
    assert np.array_equal(fit.shape, learned.shape)
    assert np.array_equal(fit.shape, basis.shape(landmarks))
    assert np.array_equal(fit.gestures, learned.gestures)
    assert np.corrcoef(fit.expression[:, 0], fit.gestures[:, 0])[0, 1] > 0.8  # the mouth's opening


@settings(max_examples=15)
@given(seed=st.integers(0, 2**32 - 1), frames=st.integers(1, 5))
def test_landmarks_that_are_no_face_still_give_numbers(basis, seed, frames):
    found = basis.parameters(np.random.default_rng(seed).normal(size=(frames, 468, 3)))
    assert all(np.isfinite(values).all() for values in vars(found).values())
