"""Enrolling from clips that are tracked already."""

from dataclasses import replace

import numpy as np
import pytest

from common.errors import MienError
from detector.checks.replay import Replay
from detector.features import Features
from detector.units import FPS
from profiles.enrolment import fit
from streaming.media.file_source import MediaFile
from streaming.synthetic import OWNER, STRANGER


@pytest.fixture(scope="module")
def known(features_of, owner_call):
    return features_of(owner_call)


@pytest.fixture
def enrol(examiner, monkeypatch):
    """Gives the clips that a profile would be fitted to."""
    whole = fit.fit_profile

    def quick_only(clips, *arguments):
        return whole(clips, *arguments) if arguments[-1] is True else clips

    monkeypatch.setattr(fit, "fit_profile", quick_only)
    screen = replace(examiner, reference=None)
    return lambda videos, *known: fit.enrol(
        [MediaFile(video) for video in videos], screen, "cpu", lambda _: None, known
    )


def refusal(enrol, *arguments):
    with pytest.raises(MienError) as refused:
        enrol(*arguments)
    return refused.value.code


def test_known_clips_count_towards_the_minimum_and_stay(enrol, known, clip):
    assert refusal(enrol, [], known) == "too_little_speech"
    clips = enrol([clip(OWNER, 7, seed=2)], known, known[: FPS // 2])
    assert len(clips) == 2 and clips[0] is known


def test_a_repeat_or_a_stranger_is_refused(enrol, known, owner_call, clip):
    assert refusal(enrol, [owner_call], known) == "duplicate_file"
    assert refusal(enrol, [clip(STRANGER)], known, known) == "different_people"


def test_a_first_contact_by_two_people_in_short_turns_is_refused(
    enrol, known, features_of, stranger_call
):
    people = (known, features_of(stranger_call))
    call = Features.join([x[at : at + FPS] for at in range(0, 7 * FPS, FPS) for x in people])
    assert refusal(enrol, [], call) == "different_people"


def test_the_face_encoder_tells_apart_two_people_of_one_shape(enrol, known):
    faces = (np.full_like(known.extracted["faces"], x) for x in (0.1, 0.16))
    one, other = (replace(known, extracted={**known.extracted, "faces": x}) for x in faces)
    assert len(enrol([], one, known, one)) == 3
    assert refusal(enrol, [], one, other) == "different_people"


def test_a_clip_whose_speech_was_all_left_out_does_not_stop_a_fit(known, examiner):
    silent = replace(known, voice=np.zeros_like(known.voice))
    reference = fit.trial_examiner(examiner, "cpu", [known, silent]).reference
    assert len(Replay().enrolled(reference)["fingerprint"]) == 2 * len(known)
