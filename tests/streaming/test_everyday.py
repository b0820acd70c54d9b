"""Real owners on another day, in the light, cameras and conversations of everyday calls."""

from functools import cache
from itertools import islice

import pytest

from detector.calibration.file import CalibrationFile
from detector.examiner import Examiner
from detector.features import Features
from profiles.enrolment.fit import fit_profile
from streaming.features.stream import seconds_of
from streaming.media.file_source import MediaFile
from streaming.pipeline import RECORDING, Pipeline
from training.footage.conversation import Leak, Script, conversation, samples_of
from training.footage.degradation import Degradation

CONDITIONS = {
    "backlight": Degradation(contrast=0.4, saturation=0.7, crf=22),
    "skin smoothing": Degradation(smoothing=50, crf=22),
    "squeezed": Degradation(width=0.86, crf=22),
    "ten frames": Degradation(fps=10, shutter=0.08, crf=22),
}
OWNERS = ["d01", *(pytest.param(name, marks=pytest.mark.slow) for name in ("d02", "d03"))]
CALL = "genuine/other-session-1.mp4"
ENROLMENT = "enrol/1.mp4"


@pytest.fixture(scope="module")
def film(corpus, runner):
    @cache
    def track(person, video, degradation=Degradation(), seconds=30):  # noqa: B008
        recording = degradation.apply(MediaFile(corpus / "dev" / person / video))
        return Features.join(list(islice(seconds_of(recording, runner), seconds)))

    return track


@pytest.fixture(scope="module")
def verify(film, runner, checkpoint):
    @cache
    def examiner(person, video):
        fitted = fit_profile([film(person, video)], runner, checkpoint, "cpu", lambda _: None)
        return Examiner(runner, checkpoint, CalibrationFile.load().calibration, fitted.reference)

    def run(person, call, enrolment=ENROLMENT):
        pipeline = Pipeline(RECORDING, examiner(person, enrolment))
        pipeline.run_features(call)
        return pipeline.result()

    return run


@pytest.mark.parametrize("owner", OWNERS)
@pytest.mark.parametrize("condition", CONDITIONS)
def test_an_owner_passes(verify, film, owner, condition):
    assert verify(owner, film(owner, CALL, CONDITIONS[condition], 8)).verdict == "genuine"


@pytest.mark.slow
@pytest.mark.parametrize("condition", CONDITIONS)
@pytest.mark.parametrize("caller", [("d03", "fake/wav2lip-1.mp4"), ("d04", ENROLMENT)])
def test_neither_a_forgery_nor_an_impostor_does(verify, film, caller, condition):
    assert verify("d03", film(*caller, CONDITIONS[condition], 8)).verdict != "genuine"


def test_a_face_in_direct_sun_gets_the_hint_that_helps(verify, film):
    result = verify("d01", film("d01", CALL, Degradation(brightness=2.2, crf=22), 3))
    assert (result.verdict, result.reason.code) == ("inconclusive", "too_bright")


@pytest.mark.parametrize("owner", OWNERS)
def test_short_answers_pass_with_the_agents_voice_in_the_pauses(
    verify, film, corpus, runner, owner
):
    samples = samples_of(MediaFile(corpus / "dev" / owner / CALL))
    agent = Leak(samples_of(MediaFile(corpus / "dev/d15" / ENROLMENT)))
    script = Script(seed=1, long_pause_share=0.5)
    call = conversation(film(owner, CALL, seconds=11), samples, runner, script, agent)
    result = verify(owner, call.features)
    assert result.verdict == "genuine"
    assert result.speech_seconds == pytest.approx(call.is_answer.sum() / 25, rel=0.2)


@pytest.mark.slow
def test_an_owner_is_not_accused_for_the_years_since_the_enrolment(verify, film):
    assert verify("d03", film("d03", ENROLMENT), enrolment=CALL).verdict != "suspect"
