"""Which footage of real people may join a profile, with the face recogniser and without."""

from dataclasses import replace
from itertools import islice

import pytest

from common.errors import MienError
from detector.calibration.file import CalibrationFile
from detector.checks.face_match import FaceMatch, Faces, encoded_faces
from detector.examiner import Examiner
from detector.features import Features
from detector.measures.speech import speech_seconds
from detector.units import FPS
from profiles.enrolment.admission import admit
from profiles.enrolment.fit import trial_examiner
from streaming.features.stream import seconds_of
from streaming.media.file_source import MediaFile

VIDEOS = {
    "owner": ("d01/enrol/1.mp4", 16),
    "another day": ("d01/genuine/other-session-1.mp4", 6),
    "forgery": ("d01/fake/wav2lip-1.mp4", 6),
    "lookalike": ("d06/enrol/1.mp4", 7),  # whose face has nearly the owner's shape
}


@pytest.fixture(scope="module")
def tracked(corpus, all_models):
    runner = all_models.open("cpu").runner
    return {
        name: Features.join([*islice(seconds_of(MediaFile(corpus / "dev" / file), runner), length)])
        for name, (file, length) in VIDEOS.items()
    }


@pytest.fixture(params=[True, False], ids=["recogniser", "no recogniser"])
def clips(request, tracked):
    return {
        name: replace(x, extracted={**x.extracted, "faces": Faces.rows(x) * request.param})
        for name, x in tracked.items()
    }


@pytest.fixture(scope="module")
def admitted(runner, checkpoint):
    """Admits clips named a, b and so on. Each set of speech is fitted only once."""
    calibration = CalibrationFile.load().calibration
    fitted = {}

    def examiner_of(clips):
        key = b"".join(clip.landmarks[clip.voice].tobytes() for clip in clips)
        if key not in fitted:
            fitted[key] = trial_examiner(Examiner(runner, checkpoint, calibration), "cpu", clips)
        reference = fitted[key].reference
        by_check = {name: x for name, x in reference.by_check.items() if name != FaceMatch().key}
        if len(faces := encoded_faces(clips)):
            by_check[FaceMatch().key] = {"face": faces.mean(0)}
        return replace(fitted[key], reference=replace(reference, by_check=by_check))

    def admitted(*new, to=()):
        names = [f"{letter}.mp4" for letter in "abc"[: len(new)]]
        return admit(names, new, to, checkpoint.front_end.basis, examiner_of)

    return admitted


@pytest.mark.parametrize("added", ["lookalike", "forgery"])
def test_what_a_call_would_doubt_is_not_added(clips, admitted, added):
    with pytest.raises(MienError) as refusal:
        admitted(clips["another day"], clips[added], to=[clips["owner"]])
    # Only the recogniser is sure that a face which moves wrongly is still the person's.
    if added == "lookalike" or Faces.rows(clips[added]).any():
        code = {"lookalike": "different_people", "forgery": "suspect_footage"}[added]
        assert refusal.value.code == code
    assert "b.mp4" in refusal.value.message and "a.mp4" not in refusal.value.message


def test_the_owner_on_another_day_is_added_whole(clips, admitted):
    kept = admitted(clips["another day"], to=[clips["owner"]])
    assert speech_seconds(kept) == speech_seconds([clips["another day"]])


def test_two_people_do_not_enrol_in_one_file_or_in_two(clips, admitted):
    both = [clips["owner"], clips["lookalike"]]
    for files in (both, [Features.join(both)]):
        with pytest.raises(MienError, match="different people"):
            admitted(*files)


def test_two_people_who_share_a_file_equally_do_not_enrol(clips, admitted):
    other = clips["lookalike"]
    with pytest.raises(MienError, match="different people"):
        admitted(Features.join([other, clips["owner"][: len(other)]]))


def test_a_moment_of_a_stranger_is_left_out(clips, admitted):
    owner = clips["owner"]
    kept = admitted(owner, clips["lookalike"][2 * FPS : 7 * FPS // 2])
    assert [speech_seconds([clip]) for clip in kept] == [speech_seconds([owner]), 0]
