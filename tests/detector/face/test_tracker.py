import numpy as np
import pytest

from detector.face.regions import Region
from detector.face.tracker import FaceTracker
from streaming.synthetic import OWNER, STRANGER, video_frames
from tests.detector.face import record_mediapipe


def first_frame(persona=OWNER, **options):
    return next(video_frames(persona, 1, **options))


def test_landmarks_match_mediapipes_own(runner):
    tracker = FaceTracker(runner)
    ours = np.array([tracker.track(frame).landmarks for frame in record_mediapipe.frames()])
    theirs = np.load(record_mediapipe.RECORDING)
    pixels = np.linalg.norm(ours[record_mediapipe.KEPT_FRAMES] - theirs, axis=2)
    assert pixels.mean() < 0.25


def test_a_batch_gives_what_its_frames_give_alone(runner):
    crops = np.array([Region(320, 240, 360).crop(first_frame(p), 192) for p in (OWNER, STRANGER)])
    together = runner.run("face_mesh", crop=crops)[0]
    alone = np.concatenate([runner.run("face_mesh", crop=crop[None])[0] for crop in crops])
    assert together == pytest.approx(alone, abs=1e-3)
    assert np.abs(together[0] - together[1]).mean() > 1


def test_a_face_is_lost_and_found_again(runner):
    tracker = FaceTracker(runner)
    found = [tracker.track(first_frame(faces=faces)) is not None for faces in (1, 0, 0, 1)]
    assert found == [True, False, False, True]


def test_a_small_face_in_a_wide_room_is_found_within_half_a_second(runner):
    room = np.full((720, 1280, 3), 150, np.uint8)
    room[450:690, 900:1220] = first_frame(size=(320, 240))
    tracker = FaceTracker(runner)
    face = [tracker.track(room) for _ in range(12)][-1]
    assert face.landmarks[:, :2].mean(0) == pytest.approx((1060, 570), abs=30)
