"""Optical flow within a face, on a drawn one."""

from dataclasses import replace

import numpy as np
import pytest

from detector.checks.base import Window
from detector.checks.generated_face import Flow, GeneratedFace
from detector.face.flow import PARTS, PIXEL_MEASURES, FlowMeter, crop_face, split_flow
from detector.features import Features
from detector.measures.cues import GROUPS, mean_cues
from detector.measures.flow_cues import KIND_EDGES, flow_cues
from detector.measures.speech import speech_frames
from detector.units import FPS
from streaming.features.stream import seconds_of
from streaming.gates import picture_obstacle
from streaming.media.file_source import MediaFile
from training.footage.degradation import Degradation

RESIDUAL = 0
STRAIN = PIXEL_MEASURES


@pytest.fixture(scope="module")
def features(features_of, owner_call):
    return features_of(owner_call)


def kinds_of_cues(features):
    rows = Flow.rows(features)
    return np.split(flow_cues(rows[rows.any(1)]), KIND_EDGES)


def measure(features, pictures):
    """The last of some pictures, which all have the face in one place."""
    landmarks = features.landmarks[FPS].astype(np.float32) * 60 + (160, 160, 0)
    meter = FlowMeter()
    rows = np.array([meter.measure(crop_face(x, landmarks), landmarks) for x in pictures])
    return split_flow(rows)[0][-1]


def skin(seed):
    grey = np.random.default_rng(seed).integers(0, 255, (80, 80), np.uint8)
    return np.dstack([grey.repeat(4, 0).repeat(4, 1)] * 3)


def test_only_spoken_frames_are_measured(features):
    is_measured = Flow.rows(features).any(1)
    assert not is_measured[~features.voice].any()
    assert is_measured[features.voice].mean() > 0.8
    assert np.isfinite(Flow.rows(features)).all()


def test_skin_that_is_drawn_anew_is_told_from_skin_that_moves(features):
    moving = measure(features, [np.roll(skin(0), step, 0) for step in range(3)])
    redrawn = [np.vstack([skin(0)[:165], skin(step)[165:]]) for step in range(3)]
    change = dict(zip(PARTS, measure(features, redrawn) - moving, strict=True))
    assert change["chin"][RESIDUAL] > 0.7 and change["chin"][STRAIN] > 0.7
    assert change["forehead"][RESIDUAL] < 0


def test_a_mirrored_picture_gives_the_same_cues(features, owner_call, runner):
    mirrored = Degradation(mirror=True).apply(MediaFile(owner_call))
    other = Features.join(list(seconds_of(mirrored, runner)))
    for own, mirrors in zip(kinds_of_cues(features), kinds_of_cues(other), strict=True):
        assert np.abs(own - mirrors).mean() < 0.1


def test_a_washed_out_face_is_asked_for_light_and_not_measured(owner_call, runner):
    backlit = Degradation(contrast=0.08).apply(MediaFile(owner_call))
    second = next(seconds_of(backlit, runner))
    assert picture_obstacle(second) == "too_dark"
    assert not Flow.rows(second).any()


def test_a_little_flow_does_not_speak_for_a_whole_window(features, checkpoint, runner):
    flow = Flow.rows(features).copy()
    measured = np.flatnonzero(flow.any(1) & speech_frames(features))
    assert len(measured) > 3 * FPS
    flow[measured[len(measured) // 3 :]] = 0
    sparse = replace(features, extracted={**features.extracted, Flow.key(): flow})
    window = Window(sparse, speech_frames(sparse), checkpoint.front_end, runner)
    assert np.isnan(GeneratedFace().read(window, None).seen[GROUPS["flow"]]).all()


def test_features_from_before_the_flow_have_all_their_other_cues(features, checkpoint, runner):
    old = Features.from_bytes(features.to_bytes())
    del old.extracted[Flow.key()]
    windows = [Window(x, speech_frames(x), checkpoint.front_end, runner) for x in (old, features)]
    cues = [GeneratedFace().read(window, None).seen for window in windows]
    assert np.isnan(cues[0][GROUPS["flow"]]).all()
    assert mean_cues(np.array(cues), np.array([5.0, 1.0])) == pytest.approx(cues[1])
