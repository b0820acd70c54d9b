"""A second person counts, and a still picture does not, whatever the camera does."""

from itertools import islice

import av
import cv2
import numpy as np
import pytest

from detector.face.tracker import FaceTracker
from streaming.features.video import SECOND_FACE_EVERY_FRAMES
from streaming.synthetic import OWNER, video_frames
from tests.streaming import scenes
from tests.streaming.scenes import Scene

STEP = 4  # frames from one picture to the next, which the tracker can follow
PICTURES = 24
CAMERAS = {
    "grainy": lambda: Scene(scenes.dim(light=0.9, grain=5), kbps=(150,)),
    "hand-held": lambda: Scene(scenes.hand_held, kbps=(150,)),
}


@pytest.fixture(scope="module")
def people(corpus):
    def pictures(person):
        with av.open(corpus / f"dev/{person}/enrol/1.mp4") as file:
            frames = islice(file.decode(video=0), 0, STEP * PICTURES, STEP)
            return [frame.to_ndarray(format="rgb24") for frame in frames]

    return pictures("d01"), pictures("d06")


def side_by_side(left, right, sides=(260, 220)):
    """Either is a picture for each moment, or None where that place is empty."""
    for pair in zip(left, right, strict=True):
        room = np.full((320, 560, 3), 128, np.uint8)
        for picture, side, x in zip(pair, sides, (0, 560 - sides[1]), strict=True):
            if picture is not None:
                small = cv2.resize(picture, (side, side), interpolation=cv2.INTER_AREA)
                room[-side:, x : x + side] = small
        yield room


def looks(runner, pictures, scene=None):
    """At each look, `two`, or else on which side the tracked face is."""
    tracker = FaceTracker(runner)
    found = []
    for number, picture in enumerate(scene.filmed(pictures, STEP) if scene else pictures):
        face = tracker.track(picture)
        if number * STEP % SECOND_FACE_EVERY_FRAMES == 0:
            side = face and ("left" if face.region.x < picture.shape[1] / 2 else "right")
            found.append("two" if tracker.sees_second_face(picture) else side)
    return found


@pytest.mark.parametrize("camera", CAMERAS)
@pytest.mark.parametrize("sides", [(260, 220), (200, 320)], ids=["smaller", "larger"])
def test_a_portrait_is_passed_over_within_two_seconds(runner, people, camera, sides):
    caller, other = people
    room = side_by_side(caller, PICTURES * other[:1], sides)
    assert set(looks(runner, room, CAMERAS[camera]())[4:]) == {"left"}


@pytest.mark.parametrize("camera", CAMERAS)
def test_someone_who_comes_in_counts_for_as_long_as_they_stay(runner, people, camera):
    caller, other = people
    room = side_by_side(caller, [*6 * [None], *other[6:21], *3 * [None]])
    assert looks(runner, room, CAMERAS[camera]()) == 2 * ["left"] + 5 * ["two"] + ["left"]


def test_a_listener_who_only_sways_counts(runner):
    pictures = video_frames(OWNER, 3, seed=1, size=(480, 360), fps=25 / STEP, faces=2)
    assert set(looks(runner, pictures)) == {"two"}


def test_a_portrait_does_not_stand_in_for_a_caller_who_leaves(runner, people):
    caller, other = people
    room = side_by_side([*caller[:11], *9 * [None], *caller[20:]], PICTURES * other[:1])
    assert looks(runner, room)[3:] == ["left", None, None, None, "left"]
