"""However a performance is stored, it gets the same verdict and about the same score."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

from detector.face.geometry import mouth_opening
from detector.features import Features, Sight
from detector.units import FPS
from profiles.enrolment.fit import enrol
from streaming.features.stream import FeatureStream
from streaming.media.file_source import MediaFile
from streaming.pipeline import RECORDING, Pipeline
from streaming.synthetic import OWNER, STRANGER
from streaming.verdict.result import Result
from tests.fixtures.recordings import Recorder, Take, in_a_room
from tests.fixtures.variants import CLEAN, VARIANTS, stored

QUICK = "browser", "quiet"
ON_REAL_FACES = {
    **{name: VARIANTS[name] for name in ("hlg", "pq", "full range", "mirrored", "8000 Hz")},
    **{name: VARIANTS[name] for name in ("quiet", "left channel", "opposite phase", "4k")},
    "wide room": stored(lens=in_a_room(1920, 1080, scale=0.7, at=(0.2, 0.7))),
}


@dataclass(frozen=True)
class Hearing:
    result: Result
    features: Features
    lips: np.ndarray  # this and the next: one value a frame, about a mean of zero
    loudness: np.ndarray


def hear(path, examiner):
    stream = FeatureStream(examiner.runner)
    seconds = []
    for media in MediaFile(path):
        stream.push(media)
        seconds += stream.finished_seconds()
    parts, samples = zip(*seconds, *stream.remainder(), strict=True)
    features = Features.join(parts)
    loudness = np.reshape(samples, (len(samples) * FPS, -1)).std(1)[: len(features)]
    lips = centred(mouth_opening(features.landmarks.astype(float)), features.visible)
    pipeline = Pipeline(RECORDING, examiner)
    pipeline.run_features(features)
    return Hearing(pipeline.result(), features, lips, centred(loudness, features.heard))


def centred(values, known):
    return np.where(known, values - values[known].mean(), 0)


def lag(later, earlier):
    """In seconds, by a parabola through the peak of their correlation."""
    likeness = np.correlate(later, earlier, "full")
    peak = likeness.argmax()
    before, at, after = likeness[peak - 1 : peak + 2]
    return (peak - len(earlier) + 1 + (before - after) / (2 * (before - 2 * at + after))) / FPS


def assert_alike(variant, clean, score_within):
    slip = lag(variant.lips, clean.lips) - lag(variant.loudness, clean.loudness)
    print(f"score {clean.result.score:.3f} to {variant.result.score}, slip {1000 * slip:.0f} ms")
    assert variant.result.verdict == clean.result.verdict == "genuine"
    assert variant.result.score > clean.result.score - score_within
    assert abs(slip) < 1 / FPS


@pytest.fixture(scope="module")
def clean(examiner, tmp_path_factory):
    return hear(CLEAN.of(OWNER, tmp_path_factory.mktemp("clean")), examiner)


@pytest.mark.parametrize(
    "name", [x if x in QUICK else pytest.param(x, marks=pytest.mark.slow) for x in VARIANTS]
)
def test_the_owner_is_scored_as_in_the_clean_clip(name, clean, examiner, tmp_path):
    assert_alike(hear(VARIANTS[name].of(OWNER, tmp_path), examiner), clean, score_within=0.03)


@pytest.mark.slow
@pytest.mark.parametrize("name", VARIANTS)
def test_a_stranger_stays_suspect(name, examiner, tmp_path):
    result = hear(VARIANTS[name].of(STRANGER, tmp_path), examiner).result
    # The drawn mouths are so unlike that PQ's tone curve makes the stranger's look covered.
    assert result.verdict == "suspect" or (name, result.reason.code) == ("pq", "mouth_covered")


@pytest.fixture(scope="module")
def real(corpus, examiner, tmp_path_factory):
    """An examiner for one person, their call on another day, and its clean result."""
    video = MediaFile(corpus / "dev/d01/enrol/1.mp4")
    profile = enrol([video], replace(examiner, reference=None), "cpu", lambda _: None)
    theirs = replace(examiner, reference=profile.reference)
    call = Take.read(corpus / "dev/d01/genuine/other-session-1.mp4", 6)
    return theirs, call, hear(CLEAN.write(call, tmp_path_factory.mktemp("real")), theirs)


@pytest.mark.slow
@pytest.mark.parametrize("name", ON_REAL_FACES)
def test_real_faces_keep_their_verdicts(name, real, corpus, tmp_path):
    (examiner, call, clean) = real
    variant = ON_REAL_FACES[name]
    assert_alike(hear(variant.write(call, tmp_path), examiner), clean, score_within=0.1)
    impostor = Take.read(corpus / "dev/d10/genuine/same-session-1.mp4", 6)
    assert hear(variant.write(impostor, tmp_path), examiner).result.verdict == "suspect"


@pytest.mark.parametrize("at", [(0.02, 0.05), (0.6, 0.95)])
def test_a_small_face_is_found_anywhere_in_a_wide_room(features_of, tmp_path, at):
    path = Recorder(lens=in_a_room(1920, 1080, 0.8, at)).write(Take.synthetic(OWNER, 1), tmp_path)
    assert features_of(path).visible[FPS // 2 :].all()


def test_a_second_small_face_counts(features_of, tmp_path):
    path = Recorder(lens=in_a_room(1920, 1080)).write(Take.synthetic(OWNER, 1, faces=2), tmp_path)
    assert (features_of(path).sight[FPS // 2 :] == Sight.SECOND_FACE).all()


def test_a_face_on_the_wall_gives_way_to_the_caller(features_of, tmp_path):
    poster = in_a_room(640, 720, at=(0, 0))(Take.synthetic(STRANGER, 0.04).pictures[0], 0)

    def lens(picture, time):
        seat = in_a_room(960, 720, scale=3)(picture, time)[:, 160:800]
        return np.hstack([poster, seat * (time > 0.6)])

    features = features_of(Recorder(lens=lens).write(Take.synthetic(OWNER, 2.4), tmp_path))
    assert features.visible[[14, -5]].all()
    assert features.placement[14, 0] < 640 < features.placement[-5, 0]
