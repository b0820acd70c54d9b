from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from detector.calibration.file import CalibrationFile
from detector.calibration.fusion import (
    CEILING_AFTER_A_FAIL,
    Judgement,
    fuse,
    outcomes,
    probability,
)
from detector.checks import face_match
from detector.checks.base import MAX_EVIDENCE, Readings
from detector.checks.catalogue import WEIGHED_CHECKS
from detector.checks.face_shape import Shapes, distance
from detector.checks.generated_face import Cues
from detector.checks.talking_identity import Talking
from streaming.verdict.tally import GENUINE_FROM, SUSPECT_FROM

SHIPPED = CalibrationFile.load().calibration
log_odds = st.floats(-MAX_EVIDENCE, MAX_EVIDENCE)
any_evidence = st.dictionaries(st.sampled_from([*WEIGHED_CHECKS]), log_odds)


def along(slopes, reading):
    """A change that the slopes read so."""
    return reading * slopes / (slopes**2).sum()


def cues_that_read(reading):
    """The usual real face's, moved until the probe reads so."""
    probe = SHIPPED.face_probe
    direction = probe.slopes * probe.reach**2
    missing = reading - probe.read(probe.centre)
    return probe.centre + missing * direction / (direction @ probe.slopes)


def shapes_apart(wanted):
    """Two shapes on either side of the average face, that the calibration finds so far apart."""
    metric = SHIPPED.shape_metric
    centre = metric.centre if metric else np.zeros(4)
    steps = np.linspace(0, 2, 400)[:, None] * np.ones_like(centre) / np.sqrt(len(centre))
    step = min(steps, key=lambda x: abs(distance(centre + x, centre - x, metric) - wanted))
    return Shapes(centre + step, centre + step, centre - step)


def readings(
    position=0.8,
    motion=-1.2,
    shape=0.3,
    texture=0.0,
    generated=0.0,
    lost_sync=0.0,
    off=(),
    clarity=1.0,
    enrolled=0.0,
    first_contact=False,
    face=None,
):
    """By default, an owner's window."""
    mouth = None if texture is None else along(SHIPPED.mouth_probe, texture)
    known = None if enrolled is None else cues_that_read(enrolled)
    cues = cues_that_read(generated)
    by_check = {"lip_sync": lost_sync, "generated_face": Cues(cues, None)}
    if not first_contact:
        by_check |= {
            "talking_identity": Talking(position, 0.0, np.zeros(200), motion),
            "face_shape": shapes_apart(shape),
            "face_match": None if face is None else face_match.Distances(*face),
            "mouth_texture": mouth,
            "generated_face": Cues(cues, known),
        }
    by_check = {name: reading for name, reading in by_check.items() if name not in off}
    return Readings(by_check, 7.0, 1.0, clarity, first_contact)


def judge(*position, off=(), **options):
    return SHIPPED.judge(readings(*position, off=off, **options), frozenset(off))


def checks_of(found):
    return outcomes(found.evidence, found.log_odds, found.is_first_contact)


@given(any_evidence, st.sampled_from([*WEIGHED_CHECKS]), log_odds, log_odds)
def test_worse_evidence_never_helps_towards_genuine(evidence, name, first, second):
    low, high = (fuse({**evidence, name: x}, SHIPPED.weights) for x in sorted([first, second]))
    # These two stop a window without accusing it, which may lift it as far as the ceiling.
    assert (
        low
        <= max(high, CEILING_AFTER_A_FAIL if name in ("lip_sync", "mouth_texture") else high) + 1e-9
    )


@given(any_evidence)
def test_a_window_with_a_failed_check_is_never_authentic(evidence):
    total = fuse(evidence, SHIPPED.weights)
    assert total < 0 or "fail" not in outcomes(evidence, total).values()


@given(any_evidence, st.sampled_from(["talking_identity", "generated_face"]))
def test_no_window_passes_without_its_two_main_checks(evidence, name):
    evidence.pop(name, None)
    assert fuse(evidence, SHIPPED.weights) < 0


@given(st.floats(-11, 5), st.floats(0, 1.2), st.floats(0, 1))
def test_face_match_never_rescues_and_never_fails_a_poor_picture(before, apart, clarity):
    found = face_match.FaceMatch().veto(
        face_match.Distances(apart, apart), Readings({}, 7.0, 1.0, clarity, False)
    )
    after = Judgement({}, before).with_veto("face_match", found)
    assert after.log_odds <= before
    if outcomes(after.evidence, after.log_odds)["face_match"] == "fail":
        assert after.log_odds < 0 and clarity >= face_match.MIN_CLARITY
    else:
        assert after.log_odds == before


def test_the_right_shape_does_not_excuse_a_forged_mouth():
    assert judge().log_odds > 2
    assert (
        probability(judge(shape=0.0, position=0.5, texture=0.5, generated=1.0).log_odds)
        < SUSPECT_FROM
    )


def test_a_real_mouth_and_the_right_shape_do_not_excuse_a_strangers_motion():
    assert judge(position=0.0, motion=0.3, shape=0.0).log_odds < 0


def test_the_owners_motion_does_not_excuse_a_strangers_shape():
    found = judge(position=1.0, motion=-2.0, shape=0.75)
    assert found.log_odds < 0
    assert checks_of(found)["face_shape"] == "fail"


def test_a_strangers_shape_accuses_only_together_with_a_strangers_way_of_talking():
    assert SUSPECT_FROM < probability(judge(shape=1.3).log_odds) < 0.5
    assert probability(judge(shape=1.3, position=0.0, motion=-0.3).log_odds) < SUSPECT_FROM


def test_earlier_answers_make_up_for_a_weak_last_one_and_not_for_a_forged_one():
    weak, forged = readings(generated=0.8), readings(generated=1.5, position=0.3)
    assert judge().log_odds > 0 and SHIPPED.judge(weak).log_odds < 0
    assert SHIPPED.judge(replace(readings(), last_answer=weak)) == judge()
    found = SHIPPED.judge(replace(readings(), last_answer=forged))
    assert probability(found.log_odds) < SUSPECT_FROM
    assert checks_of(found)["generated_face"] == "fail"


def test_a_jerky_picture_can_stop_a_call_and_cannot_accuse_it():
    found = SHIPPED.judge(replace(readings(generated=1.5, position=0.3), is_jerky=True))
    assert SUSPECT_FROM < probability(found.log_odds) < 0.5


def test_the_recogniser_excuses_an_odd_shape_only_of_the_face_that_it_saw_last():
    assert judge(shape=0.75, face=(0.2, 0.2)).log_odds > 2
    assert judge(shape=0.75, face=(0.2, 0.7)).log_odds == judge(shape=0.75).log_odds < 0


@pytest.mark.parametrize("reading", ["position", "motion"])
def test_a_network_that_gives_nan_vouches_for_nobody(reading):
    found = judge(**{reading: np.nan})
    assert found.log_odds < 0
    assert checks_of(found)["talking_identity"] == "not_run"


def test_nothing_is_more_like_the_owner_than_the_enrolment():
    assert judge(position=3, texture=-2, lost_sync=-1) == judge(position=1)


@pytest.mark.parametrize("options", [{}, {"generated": 0.8}, {"shape": 0.9}])
def test_a_blurred_picture_neither_vouches_nor_accuses(options):
    assert SUSPECT_FROM < probability(judge(clarity=0.1, **options).log_odds) < GENUINE_FROM


@pytest.mark.parametrize("position", [0.8, 0.0])  # the diffusion model is misled by such sound
def test_sound_out_of_step_stops_a_call_without_accusing_it(position):
    assert SUSPECT_FROM < probability(judge(position, lost_sync=1.0).log_odds) < 0.5


def test_a_changed_texture_stops_a_barely_real_face_without_accusing_it():
    found = judge(position=0.5, motion=-0.8, texture=1.0, generated=0.7)
    assert SUSPECT_FROM < probability(found.log_odds) < 0.5


def test_a_face_that_looks_clearly_real_excuses_a_changed_texture():
    assert probability(judge(texture=1.0).log_odds) > GENUINE_FROM


def test_the_owners_own_motion_does_not_excuse_a_generated_picture():
    found = judge(position=1.0, motion=-2.0, shape=0.0, generated=0.8)
    assert found.log_odds < 0
    assert checks_of(found)["generated_face"] == "fail"


def test_an_enrolment_excuses_a_part_of_its_own_reading_and_an_old_one_none():
    usual, odd, old = (judge(generated=0.4, enrolled=x) for x in (0.0, 0.4, None))
    assert usual.log_odds < odd.log_odds < judge().log_odds
    assert old.evidence == pytest.approx(usual.evidence, abs=1e-2)


def test_a_first_contact_can_be_accused_and_never_vouched_for():
    real, forged = (judge(generated=x, first_contact=True) for x in (-0.5, 1.2))
    assert (real.log_odds, checks_of(real)["generated_face"]) == (0, "pass")
    assert probability(forged.log_odds) < SUSPECT_FROM
    assert checks_of(forged) == {**checks_of(real), "generated_face": "fail"}


def test_an_operator_who_turns_generated_face_off_can_still_get_genuine():
    found = judge(generated=1.2, off=["generated_face"])
    assert probability(found.log_odds) > GENUINE_FROM
    assert checks_of(found)["generated_face"] == "not_run"


@pytest.mark.parametrize("options", [{"texture": None}, {"off": ["mouth_texture"]}])
def test_a_check_that_did_not_run_has_not_passed(options):
    found = judge(**options)
    assert outcomes(found.evidence, found.log_odds)["mouth_texture"] == "not_run"
    assert found.log_odds < judge().log_odds
