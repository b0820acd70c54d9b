"""What holds for every check: each stands alone, and can change while the others stay good."""

import numpy as np
import pytest

from detector.calibration.file import CalibrationFile
from detector.checks.catalogue import CHECK_NAMES, CHECKS, EXTRACTORS, WEIGHED_CHECKS
from detector.features import Features
from detector.measures.speech import speech_frames
from detector.reference import Reference


@pytest.fixture(scope="module")
def window(features_of, owner_call):
    return Features.from_bytes(features_of(owner_call).to_bytes())


def evidence(examiner, window):
    return examiner.judge(examiner.read(window, speech_frames(window))).evidence


def test_names_are_unique_and_the_shipped_calibration_weighs_every_weighed_check():
    assert len(set(CHECK_NAMES)) == len(CHECKS)
    assert len({extractor.name for extractor in EXTRACTORS}) == len(EXTRACTORS)
    weights = CalibrationFile.load().calibration.weights
    assert weights.checks.keys() == WEIGHED_CHECKS.keys()
    for threat, fitted in weights.threats.items():
        assert set(fitted.checks) == {
            x.name for x in WEIGHED_CHECKS.values() if threat in x.threats
        }


def test_a_stored_reference_comes_back_whole(examiner):
    again = Reference.from_bytes(examiner.reference.to_bytes())
    np.testing.assert_equal(vars(again), vars(examiner.reference))


@pytest.mark.parametrize("name", WEIGHED_CHECKS)
def test_a_new_version_of_a_check_ignores_its_old_enrolment_and_no_other(
    examiner, window, name, monkeypatch
):
    before = evidence(examiner, window)
    monkeypatch.setattr(type(WEIGHED_CHECKS[name]), "version", 99)
    after = evidence(examiner, window)
    assert WEIGHED_CHECKS[name].enrolled(examiner.reference) is None
    assert (name in after) == (name in ("lip_sync", "generated_face"))  # as on a first contact
    assert {**after, name: None} == {**before, name: None}


@pytest.mark.parametrize(
    ("feature", "lost"), [("flow", "generated_face"), ("mouths", "mouth_texture")]
)
def test_a_new_version_of_a_feature_stops_only_the_check_that_needs_it(
    examiner, window, feature, lost, monkeypatch
):
    before = evidence(examiner, window)
    monkeypatch.setattr(next(x for x in EXTRACTORS if x.name == feature), "version", 99)
    after = evidence(examiner, window)
    assert before.keys() - after.keys() == {lost}
    assert after["talking_identity"] == before["talking_identity"]
