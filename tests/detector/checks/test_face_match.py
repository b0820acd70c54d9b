"""face_match, with the face recogniser and without."""

import bz2
import hashlib
from dataclasses import replace

import av
import cv2
import numpy as np
import pytest

from common.errors import MienError
from detector.checks import face_match
from detector.face.portrait import embed_portrait
from detector.features import Features
from detector.runners.base import CpuRunner
from detector.weights.downloads import Download, take_from
from streaming.features.stream import seconds_of
from streaming.media.file_source import MediaFile
from streaming.pipeline import RECORDING, Pipeline


@pytest.fixture(scope="module")
def matching(all_models):
    return all_models.open("cpu").runner


def picture_of(video):
    with av.open(video) as container:
        return next(container.decode(video=0)).to_ndarray(format="rgb24")


def on_a_card(portrait):
    """With the small second portrait that many cards have."""
    card = np.full((1200, 1600, 3), 215, np.uint8)
    card[400:800, 200:600] = cv2.resize(portrait, (400, 400))
    card[600:800, 1200:1400] = cv2.resize(portrait, (200, 200))
    return card


def result_of(examiner, features):
    pipeline = Pipeline(RECORDING, examiner)
    pipeline.run_features(features)
    return pipeline.result()


def test_the_network_gives_what_dlib_does(matching):
    """Every 16th value, from `compute_face_descriptor` of dlib 20.0.1."""
    chip = (np.indices((150, 150, 3)).T @ [1, 2, 60]).T % 256
    found = matching.run("face_encoder", chip=chip.astype(np.uint8, "C")[None])[0][0]
    dlibs = [-0.06398, -0.16009, -0.09512, 0.04932, 0.21857, -0.09375, -0.08686, 0.25438]
    assert found[::16] == pytest.approx(dlibs, abs=1e-4)


def test_a_file_is_taken_plain_or_compressed_and_only_with_its_checksum(tmp_path):
    wanted = Download("w", hashlib.sha256(b"whole").hexdigest(), "its maker", print)
    for content in (b"other", bz2.compress(b"whole")[:-9]):
        (tmp_path / "given").write_bytes(content)
        with pytest.raises(MienError, check=lambda error: error.code == "bad_model"):
            take_from(tmp_path / "given", wanted, tmp_path)
    assert not (tmp_path / "w").exists()
    (tmp_path / "given").write_bytes(bz2.compress(b"whole"))
    take_from(tmp_path / "given", wanted, tmp_path)
    assert (tmp_path / "w").read_bytes() == b"whole"


def test_without_the_model_a_portrait_is_refused():
    with pytest.raises(MienError, match="--face-match") as refusal:
        embed_portrait(CpuRunner({}), np.zeros((99, 99, 3), np.uint8))
    assert refusal.value.code == "check_unavailable"


def test_it_runs_only_where_both_the_call_and_the_profile_have_faces(
    examiner, matching, owner_call
):
    features = Features.join(list(seconds_of(MediaFile(owner_call), matching)))
    face = face_match.encoded_faces([features]).mean(0)
    unencoded = replace(features, extracted={**features.extracted})
    del unencoded.extracted["faces"]

    def against(face, features):
        enrolled = {} if face is None else {face_match.FaceMatch().key: {"face": face}}
        reference = replace(examiner.reference, by_check=examiner.reference.by_check | enrolled)
        result = result_of(replace(examiner, reference=reference), features)
        return result.verdict, result.checks["face_match"], result.score

    without = against(None, features)
    assert without[:2] == ("genuine", "not_run")
    assert against(face, unencoded) == without
    assert against(face, features) == ("genuine", "pass", without[2])
    assert against(face + 0.06, features)[:2] == ("suspect", "fail")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda x: 0 * x, "No face"),
        (lambda x: x[:1, :1], "No face"),
        (lambda x: x[::-1].copy(), "upside down|No face"),
        (lambda x: np.hstack([x, x]), "more than one"),
        (lambda x: cv2.resize(x, (64, 64), interpolation=cv2.INTER_AREA), "too small"),
        (lambda x: cv2.GaussianBlur(x, (0, 0), 4), "blurred"),
    ],
)
def test_a_portrait_that_would_wrong_its_owner_is_refused(corpus, matching, spoil, cause):
    with pytest.raises(MienError, match=cause) as refusal:
        embed_portrait(matching, spoil(picture_of(corpus / "dev/d12/enrol/1.mp4")))
    assert refusal.value.code == "bad_portrait"


def test_a_real_caller_matches_their_own_card_and_not_anothers(corpus, matching, examiner):
    videos = (corpus / f"dev/d12/genuine/other-session-{n}.mp4" for n in (1, 2))
    features = Features.join(
        [x for video in videos for x in seconds_of(MediaFile(video), matching)]
    )

    def with_card_of(person):
        card = on_a_card(picture_of(corpus / f"dev/{person}/enrol/1.mp4"))
        portrait = embed_portrait(matching, card)
        result = result_of(
            replace(examiner, runner=matching, reference=None, portrait=portrait), features
        )
        return result.verdict, result.checks["face_match"], result.reason.code

    assert with_card_of("d12") == ("inconclusive", "pass", "first_contact")
    assert with_card_of("d01") == ("suspect", "fail", "other_person")
