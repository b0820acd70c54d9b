"""What the cues of a flow tell apart, on made-up signals."""

import numpy as np
import pytest

from detector.face.flow import FLOW_VALUES, POINTS, SIGNALS
from detector.measures.flow_cues import FLOW_CUES, KIND_EDGES, KINDS, flow_cues
from detector.units import WINDOW_FRAMES

SHAPE = WINDOW_FRAMES, len(POINTS), len(SIGNALS)


def kinds(signals):
    rows = np.ones((len(signals), FLOW_VALUES), np.float16)
    rows[:, -signals[0].size :] = signals.reshape(len(signals), -1)
    cues = flow_cues(rows)
    assert cues.shape == (FLOW_CUES,) and np.isfinite(cues).all()
    return dict(zip(KINDS, np.split(cues, KIND_EDGES), strict=True))


@pytest.fixture(params=range(3))
def noise(request):
    return np.random.default_rng(request.param).standard_normal(SHAPE)


def test_changes_that_last_persist_and_noise_does_not(noise):
    assert np.abs(kinds(noise)["persistence"]).max() < 0.3
    assert kinds(noise[:10].repeat(20, 0))["persistence"].min() > 0.5


def test_light_on_the_whole_face_is_shared_and_has_no_side(noise):
    local, whole = kinds(noise), kinds(np.broadcast_to(noise[:, :1], SHAPE))
    assert np.abs(local["shared shading"]).max() < 0.3 < 2 < whole["shared shading"].min()
    together, apart = np.split(whole["symmetry"], 2)
    assert apart.max() < together.min() - 4


def test_one_jolt_does_not_make_noise_look_shared(noise):
    jolted = noise.copy()
    jolted[50] = 15
    assert kinds(jolted)["shared shading"].mean() < 0.25


def test_a_frozen_picture_has_cues():
    assert not kinds(np.zeros(SHAPE))["persistence"].any()
