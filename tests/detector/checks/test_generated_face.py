"""Real and forged faces with no enrolment: `mien screen`, and the way into a profile."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from common.errors import MienError
from detector.calibration.file import CalibrationFile
from detector.checks.generated_face import Flow
from detector.examiner import Examiner
from detector.features import Features
from detector.measures.speech import speech_seconds
from detector.units import FPS
from profiles.enrolment.admission import check_not_generated
from streaming.features.stream import seconds_of
from streaming.media.file_source import MediaFile
from tests.support import Mien

REAL = "dev/d02/enrol/1.mp4"
FORGED = "dev/d03/fake/wav2lip-1.mp4"


@pytest.fixture(scope="module")
def clips(corpus, runner):
    def tracked(file, seconds):
        return Features.join([*islice(seconds_of(MediaFile(corpus / file), runner), seconds)])

    return {"real": tracked(REAL, 16), "forged": tracked(FORGED, 8)}


@pytest.fixture(scope="module")
def check(runner, checkpoint):
    def check(off=(), **clips):
        calibration = CalibrationFile.load().calibration
        screen = Examiner(runner, checkpoint, calibration, None, frozenset(off))
        return check_not_generated(list(clips), list(clips.values()), screen)

    return check


def test_screen_accuses_a_forgery_and_vouches_for_nobody(corpus, models, tmp_path):
    mien = Mien(tmp_path)
    forged = mien.json("screen", corpus / "dev/d13/fake/dreamtalk-1.mp4", expect=1)
    assert (forged["reason"]["code"], forged["checks"]["generated_face"]) == ("generated", "fail")
    real = mien.json("screen", corpus / "dev/d13/genuine/same-session-1.mp4", expect=3)
    assert (real["reason"]["code"], real["checks"]["generated_face"]) == ("first_contact", "pass")


def test_a_forgery_is_not_enrolled(corpus, models, tmp_path):
    refused = Mien(tmp_path).run("enroll", "x", corpus / FORGED, "--consent", expect=2)
    assert "wav2lip-1.mp4" in refused.stderr and "generated" in refused.stderr


def test_real_footage_does_not_carry_a_forgery_into_a_profile(clips, check):
    check(real=clips["real"])
    with pytest.raises(MienError, match="in forged changes"):
        check(**clips)
    with pytest.raises(MienError, match="in joined changes"):
        check(joined=Features.join(list(clips.values())))
    check(["generated_face"], **clips)


def in_pieces(clip, frames):
    """With 8 s after each piece in which the face rests and says nothing."""
    parts = []
    for start in range(0, len(clip) - 1, frames):
        piece = clip[start : start + frames]
        last = piece[~piece.has_mouth][-1:]
        rest = Features.join(FPS * [last]).without_speech(np.ones(FPS, bool))
        parts += [piece, *8 * [rest]]
    return Features.join(parts)


@pytest.mark.parametrize("frames", [20, 3 * FPS])
def test_pauses_hide_no_forgery_and_cost_real_footage_nothing(clips, check, frames):
    real, forged = (in_pieces(clips[name], frames) for name in ("real", "forged"))
    assert speech_seconds(check(real=real)) == speech_seconds([real]) > 10
    for cut in (forged, Features.join([clips["real"], forged])):
        with pytest.raises(MienError, match="in cut changes"):
            check(cut=cut)


def test_speech_that_could_not_be_judged_is_left_out_or_refused(clips, check):
    real, forged = clips["real"], clips["forged"]
    blind = replace(forged, extracted={**forged.extracted, Flow.key(): 0 * Flow.rows(forged)})
    [kept] = check(joined=Features.join([real, real, blind]))
    assert speech_seconds([kept]) == pytest.approx(2 * speech_seconds([real]), abs=1)
    with pytest.raises(MienError, match="in joined is lost"):
        check(joined=Features.join([real[: 12 * FPS], blind]))
