import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from detector.measures.speech import speech_frames


@pytest.fixture(scope="module")
def landmarks(features_of, owner_call):
    return features_of(owner_call).landmarks.astype(np.float32)


@given(seed=st.integers(0, 2**32 - 1))
def test_roll_size_and_position_change_nothing(checkpoint, landmarks, seed):
    random = np.random.default_rng(seed)
    rolls = [cv2.Rodrigues(np.array([0, 0, random.uniform(-1, 1)]))[0] for _ in landmarks]
    moved = landmarks @ np.array(rolls) * random.uniform(0.3, 300) + random.normal(0, 5, 3)
    basis = checkpoint.front_end.basis
    still = basis.fit(landmarks)
    moving = basis.fit(moved)
    assert still.expression.shape == (len(landmarks), 53)
    assert np.abs(moving.expression - still.expression).max() < 0.02
    assert np.linalg.norm(moving.shape - still.shape) < 0.01


def test_a_real_heads_turning_leaves_little_trace_in_the_expression(
    checkpoint, features_of, corpus
):
    features = features_of(corpus / "dev/d11/enrol/1.mp4")
    points = features.landmarks[speech_frames(features)].astype(np.float32)
    depth = points[..., 2]
    pose = np.column_stack([depth[:, 33] - depth[:, 263], depth[:, 10] - depth[:, 152]])
    pose -= pose.mean(0)

    def share_explained_by_pose(values):
        values = values - values.mean(0)
        return (pose @ np.linalg.lstsq(pose, values)[0]).var(0).sum() / values.var(0).sum()

    before = share_explained_by_pose(points.reshape(len(points), -1))
    after = share_explained_by_pose(checkpoint.front_end.basis.fit(points).expression)
    assert after < before / 2  # never zero: people do nod as they open their mouths
