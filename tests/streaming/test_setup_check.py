"""What the set-up check makes of a few seconds of talking, and then of keeping quiet."""

from dataclasses import replace

import numpy as np
import pytest

from detector.features import Features, Sight
from streaming.media.file_source import MediaFile
from streaming.setup_check import judge_setup, track_setup
from tests.fixtures.spoken import under_the_sound_of
from training.footage.degradation import Degradation

PART_SECONDS = 4


@pytest.fixture(scope="module")
def track(runner):
    return lambda path, **spoilt: track_setup(Degradation(**spoilt).apply(MediaFile(path)), runner)


@pytest.fixture(scope="module")
def parts(track, clip):
    return {
        "talking": track(clip()),
        "quiet": track(clip(voice=False)),
        "echo": track(clip(moving_mouth=False)),
    }


@pytest.fixture(scope="module")
def judge(loaded_models):
    def found(*clips, quiet_from=None):
        setup = judge_setup(Features.join(clips), loaded_models.examiner(), quiet_from)
        return [hint.code for hint in setup.hints], setup.echo

    return found


@pytest.mark.parametrize(
    ("first", "then", "expected"),
    [
        ("talking", "quiet", ([], "not_heard")),
        ("talking", "echo", (["echo"], "heard")),
        ("talking", "talking", ([], "not_checked")),
        ("quiet", "quiet", (["no_speech"], "not_heard")),
    ],
)
def test_an_echo_is_a_voice_while_the_person_is_quiet(judge, parts, first, then, expected):
    assert judge(parts[first], parts[then], quiet_from=PART_SECONDS) == expected


def test_a_faint_echo_is_heard_too(judge, parts):
    faint = under_the_sound_of(parts["talking"], parts["echo"], down_db=20)
    assert judge(parts["talking"], faint, quiet_from=PART_SECONDS) == (["echo"], "heard")


def test_a_person_may_take_a_second_to_fall_silent(judge, parts):
    assert judge(parts["talking"], parts["quiet"], quiet_from=3) == ([], "not_heard")


def test_nothing_is_said_of_echo_unless_it_was_tried_for_long_enough(judge, parts):
    assert judge(parts["talking"]) == ([], "not_checked")
    assert judge(parts["talking"], quiet_from=3) == ([], "not_checked")


@pytest.mark.parametrize(
    ("spoilt", "code"),
    [
        ({"brightness": 0.08}, "too_dark"),
        ({"fps": 5}, "low_frame_rate"),  # and not a poor connection
        ({"scale": 0.6}, "face_too_small"),
    ],
)
def test_a_poor_picture_gets_the_hint_that_mends_it(judge, track, clip, spoilt, code):
    assert judge(track(clip(), **spoilt)) == ([code], "not_checked")


def test_a_glance_away_gets_no_hint_but_an_absence_does(judge, parts):
    talking = parts["talking"]
    away = replace(talking, sight=np.full_like(talking.sight, Sight.NO_FACE))
    assert judge(talking, away[:25], talking)[0] == []
    assert judge(talking, away, quiet_from=PART_SECONDS) == (["no_face", "echo"], "heard")


def test_no_face_or_voice_is_encoded(parts):
    assert [*parts["talking"].extracted] == ["sharpness", "loudness"]
