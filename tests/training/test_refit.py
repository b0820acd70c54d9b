"""The refit, on simulated readings: what it must learn, and what it must never see."""

from dataclasses import replace

import numpy as np
import pytest

from detector.calibration.file import CalibrationFile
from detector.checks.base import Readings
from detector.checks.face_shape import Shapes
from detector.checks.generated_face import Cues
from detector.checks.talking_identity import Talking
from detector.measures.cues import CUES, GROUPS
from detector.units import MOUTH_SHAPE
from streaming.events import Score, Span
from training.calibration import refit as refitting
from training.evaluation.corpus import Person
from training.evaluation.trial import RANDOM_COPY, Trial

SHIPPED = CalibrationFile.load()
FORGED, BLURRED = np.random.default_rng(3).normal(0, 0.3, (2, CUES)).astype(np.float32)


def simulate(person, label, random, method="", blur=0, clip=0, position=None, cues=None, aged=0):
    """A trial against the person's profile, and the same clip as a first contact."""
    position = position or {"impostor": 0.0, "fake": 0.5}.get(label, 0.7)
    cues = (FORGED * (label == "fake") if cues is None else cues) + blur * BLURRED
    cues = cues + random.standard_normal(CUES, np.float32)
    drift = random.normal(0, 0.12, 2)
    face = np.full(4, "abcdef".index(person.name) / 2)
    shape = face + aged + 2 * (label == "impostor") + random.normal(0, 0.05, 4)
    unenrolled = {
        "lip_sync": 0.8 * (label == "dubbed"),
        "generated_face": Cues(cues, None),
        "face_shape": Shapes(shape, shape, None),
    }
    compared = {
        "talking_identity": Talking(position + drift[0], 0.0, np.zeros(1), drift[1] - 1),
        "face_shape": Shapes(shape, shape, face),
        "mouth_texture": cues[GROUPS["mouth"]].reshape(MOUTH_SHAPE),
    }
    readings = Readings(unenrolled | compared, 6.0, 1.0, 1.0, is_first_contact=False)
    blank = {"score": 0.5, "checks": {}, "evidence": {}, "new_speech": 4}
    steps = [Score(window=Span(start=0, end=end), **blank) for end in (1, 2)]
    file = f"{person.name}/{label}{method}{clip}"
    trial = Trial(person, person, file, label, method, RANDOM_COPY * blur, steps, [readings] * 2)
    alone = replace(
        trial, readings=[Readings(unenrolled, 6.0, 1.0, 1.0, True)] * 2, is_first_contact=True
    )
    return [trial, alone] if label in ("genuine", "fake") else [trial]


@pytest.fixture(scope="module")
def trials(tmp_path_factory):
    folder = tmp_path_factory.mktemp("people")
    random = np.random.default_rng(0)
    found = []
    for name in "abcdef":
        (folder / name).write_text(name)
        person = Person(name, folder, (folder / name,), (folder / name,), ())
        for label in ("impostor", "dubbed"):
            found += simulate(person, label, random)
        for blur in (0, 1):
            for clip in range(4):
                found += simulate(person, "genuine", random, blur=blur, clip=clip)
            for method in ("wav2lip", "hallo3"):
                found += simulate(person, "fake", random, method, blur)
    return found


@pytest.fixture(scope="module")
def refit():
    """Six people in three folds stand in for the many that new probes need."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(refitting, "MIN_PEOPLE_FOR_PROBES", 6)
        patch.setattr(refitting, "MAX_FOLDS", 3)
        yield refitting.refit


@pytest.fixture(scope="module")
def whole(refit, trials):
    fitted, extent = refit(trials, SHIPPED, 0.01)
    assert extent == "all"
    return fitted


def accused(trials, calibration, label):
    own = [trial.judged_by(calibration.judge) for trial in trials if trial.label == label]
    return np.mean([trial.result.verdict == "suspect" for trial in own])


def without(name, family, fitted, trials):
    return fitted.leaving_out(fitted.fold_of([trials[0].person.corpus / name]), family)


def test_it_learns_forgeries_and_not_blur(whole, trials, tmp_path):
    whole.save(tmp_path / "calibration")
    calibration = CalibrationFile.load(tmp_path / "calibration").calibration
    probe = calibration.face_probe
    real, blurred, forged = (probe.read(x) for x in (0 * FORGED, BLURRED, FORGED))
    assert abs(blurred - real) < 0.1 * (forged - real)
    assert accused(trials, calibration, "genuine") <= 0.01
    assert min(accused(trials, calibration, label) for label in ("fake", "impostor")) > 0.8


def test_a_held_out_fit_never_sees_its_people_or_its_family(refit, whole, trials):
    random = np.random.default_rng(1)
    changed = []
    for t in trials:
        if t.person.name == "a" or t.method == "hallo3":
            both = simulate(t.person, t.label, random, t.method, position=-1, cues=-FORGED)
            t = both[t.is_first_contact]
        changed.append(t)
    after = refit(changed, SHIPPED, 0.01)[0]
    one, other = (without("a", "photo diffusion", x, trials) for x in (whole, after))
    assert one.weights == other.weights
    assert np.array_equal(one.mouth_probe, other.mouth_probe)
    assert np.array_equal(one.shape_metric.to_array(), other.shape_metric.to_array())
    assert one.face_probe.read(FORGED) == other.face_probe.read(FORGED)
    assert whole.calibration.weights != after.calibration.weights


def test_a_few_people_do_not_replace_the_probes(refit, whole, trials, monkeypatch):
    monkeypatch.setattr(refitting, "MIN_PEOPLE_FOR_PROBES", 7)
    fitted, extent = refit(trials, whole, 0.01)
    assert extent == "lines"
    assert fitted.calibration.face_probe is whole.calibration.face_probe


def test_without_fakes_only_the_severity_follows_the_chosen_rate(refit, whole, trials):
    random = np.random.default_rng(2)
    drifting = [
        simulate(trial.person, "genuine", random, position=random.uniform(-0.1, 0.7), aged=0.9)[0]
        for trial in trials
    ]
    rates = []
    for wanted in (0.02, 0.2):
        fitted, extent = refit(drifting, whole, wanted)
        assert extent == "severity"
        assert fitted.calibration.weights.checks == whole.calibration.weights.checks
        held_out = [without("c", None, x, trials).weights.checks for x in (fitted, whole)]
        assert held_out[0] == held_out[1] != whole.calibration.weights.checks
        rates.append(accused(drifting, fitted.calibration, "genuine"))
    assert rates[0] <= 0.02 < rates[1] <= 0.2
