"""Calls as people make them: with listening, a document, a recording, or no enrolment."""

from dataclasses import replace
from itertools import islice

import av
import cv2
import numpy as np
import pytest

from detector.checks import face_shape
from detector.features import Features
from detector.units import FPS
from streaming.features.stream import seconds_of
from streaming.media.file_source import MediaFile
from streaming.media.frames import Media
from streaming.pipeline import CALL, RECORDING, History, Pipeline
from streaming.synthetic import OWNER, STRANGER, video_frames
from tests.fixtures.spoken import under_the_sound_of
from tests.streaming.scenes import Scene, turned
from training.evaluation.footage import dubbed
from training.footage.degradation import Degradation


def call(examiner, *parts, earlier=None):
    """The steps, the result, and the fingerprint."""
    history = None if earlier is None else History(fingerprints=earlier)
    pipeline = Pipeline(CALL if history else RECORDING, examiner, history)
    seconds = pipeline.run_features(Features.join(parts))
    fingerprint = np.concatenate([second.fingerprint for second in seconds])
    return [second.event for second in seconds], pipeline.result(), fingerprint


def holding_up_a_card(recording):
    """Beside the face for a second, and then in front of it."""
    card = np.full((150, 230, 3), 235, np.uint8)
    card[20:130, 10:100] = cv2.resize(next(video_frames(OWNER, 1))[40:400, 175:465], (90, 110))
    for media in recording:
        if isinstance(media.frame, av.VideoFrame):
            picture = media.frame.to_ndarray(format="rgb24").copy()
            left = 215 if media.time < 1 else 45
            picture[40:190, left : left + 230] = card[:, : 320 - left]
            media = Media(media.time, av.VideoFrame.from_ndarray(picture, "rgb24"))
        yield media


@pytest.fixture(scope="module")
def talking(features_of, owner_call):
    return features_of(owner_call)[: 7 * FPS]


@pytest.fixture(scope="module")
def listening(features_of, clip):
    return features_of(clip(OWNER, 8, voice=False))[: 8 * FPS]


@pytest.fixture(scope="module")
def first_contact(examiner):
    return replace(examiner, reference=None)


def test_an_owner_who_speaks_a_quarter_of_the_time_and_shows_a_card_is_genuine(
    examiner, runner, clip, talking, listening
):
    card = seconds_of(holding_up_a_card(MediaFile(clip(OWNER, 8, voice=False))), runner)
    steps, result, _ = call(examiner, talking, listening, *card, listening[: 5 * FPS])
    assert sum(step.type == "hint" and not step.owner_in_view for step in steps) > 5
    assert result.speech_seconds <= len(steps) / 4
    assert result.verdict == "genuine"


@pytest.mark.parametrize(("down_db", "hint"), [(0, "mouth_still"), (12, "echo")])
def test_a_listener_stays_in_view_while_another_voice_is_heard(
    examiner, talking, listening, down_db, hint
):
    echo = under_the_sound_of(talking, listening[: 7 * FPS], down_db)
    steps, result, _ = call(examiner, talking, echo, echo)
    assert (steps[-1].code, result.verdict) == (hint, "genuine")


def test_the_enrolment_video_is_a_replay_also_when_re_encoded(examiner, runner, clip):
    copy = Degradation(crf=26).apply(MediaFile(clip(OWNER, 10, seed=9)))
    seconds = list(seconds_of(copy, runner))
    steps, result, _ = call(examiner, *seconds, earlier=[])
    assert (result.verdict, result.reason.code) == ("suspect", "replay")
    assert steps[3].verdict == "suspect"
    assert call(examiner, *seconds)[1].checks["replay"] == "not_run"
    off = replace(examiner, checks_off=frozenset({"replay"}))
    assert call(off, *seconds, earlier=[])[1].verdict == "genuine"


def test_a_call_is_fresh_once_and_a_replay_after_that_whatever_its_sound(examiner, talking):
    _, result, fingerprint = call(examiner, talking, earlier=[])
    assert (result.verdict, result.checks["replay"]) == ("genuine", "pass")
    assert len(fingerprint) == len(talking)
    for again in (talking[33:], dubbed(talking)):
        assert call(examiner, again, earlier=[fingerprint])[1].checks["replay"] == "fail"


def test_a_first_contact_runs_what_it_can_and_ends_in_review(first_contact, talking):
    steps, result, _ = call(first_contact, talking, earlier=[])
    assert {step.verdict for step in steps} == {result.verdict} == {"inconclusive"}
    assert (result.reason.code, result.next_step) == ("first_contact", "review")
    assert {result.checks[name] for name in ("lip_sync", "generated_face", "replay")} == {"pass"}
    assert {result.checks[name] for name in ("talking_identity", "face_shape")} == {"not_run"}


def test_a_first_contact_fails_when_dubbed_and_is_suspect_when_looped(first_contact, talking):
    result = call(first_contact, dubbed(talking))[1]
    assert (result.verdict, result.checks["lip_sync"]) == ("inconclusive", "fail")
    assert call(first_contact, talking, talking, earlier=[])[1].reason.code == "replay"


def test_a_first_contact_knows_a_listener_by_its_first_face(
    first_contact, talking, listening, features_of, clip
):
    stranger = features_of(clip(STRANGER, 8, voice=False))
    assert call(first_contact, talking, listening)[0][-1].owner_in_view
    assert not call(first_contact, talking, stranger)[0][-1].owner_in_view


def test_a_silent_loop_is_not_listening(examiner, talking, listening):
    loop = [listening[: 4 * FPS]] * 8
    assert call(examiner, talking, *loop)[1].verdict == "genuine"
    assert call(examiner, talking, *loop, earlier=[])[1].reason.code == "out_of_view"


def test_an_owner_who_looks_different_today_is_known_while_listening(
    examiner, talking, listening, monkeypatch
):
    monkeypatch.setattr(face_shape, "SAME_FACE_WITHIN", 0.0)  # the enrolled shape fits nobody
    assert call(examiner, talking, listening, listening)[1].verdict == "genuine"
    assert not call(examiner, listening)[0][-1].owner_in_view


@pytest.mark.parametrize(("repeats", "reason"), [(2, "replay"), (4, "low_frame_rate")])
def test_repeated_frames_hide_neither_a_replay_nor_a_slow_camera(
    examiner, runner, clip, repeats, reason
):
    def stuttering(recording):
        for media in recording:
            if isinstance(media.frame, av.VideoFrame):
                held.append(media.frame)
                media = replace(media, frame=held[(len(held) - 1) // repeats * repeats])
            yield media

    held = []
    copy = Degradation(fps=FPS).apply(MediaFile(clip(OWNER, 10, seed=9)))
    assert (
        call(examiner, *seconds_of(stuttering(copy), runner), earlier=[])[1].reason.code == reason
    )


def test_a_picture_on_its_side_hides_neither_the_owner_nor_a_replay(examiner, runner, clip):
    sideways = Scene(turned(1)).staged(MediaFile(clip(OWNER, 10, seed=9)))
    seconds = list(islice(seconds_of(sideways, runner), 6))
    assert call(examiner, *seconds)[1].verdict == "genuine"
    assert call(examiner, *seconds, earlier=[])[1].reason.code == "replay"
