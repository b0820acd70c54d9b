"""A whole evaluation, from folders of people to a report."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from detector.calibration.file import CalibrationFile, path_beside, write_error_rates
from detector.checks.voice_match import VoiceMatch
from detector.examiner import Examiner
from detector.runners.devices import DeviceChoice
from detector.units import Progress
from detector.weights.checkpoint import Checkpoint
from training.calibration.drawn import drawn_trials
from training.calibration.refit import Extent, refit
from training.evaluation.ablations import ablate
from training.evaluation.corpus import Person
from training.evaluation.everyday import EverydayTrials
from training.evaluation.footage import Footage
from training.evaluation.report import count_verdicts, write_report
from training.evaluation.summary import Table, summarise
from training.evaluation.trial import RANDOM_COPY, Trial
from training.evaluation.trial_runner import TrialRunner
from training.footage.degradation import POOR_CONDITIONS, Degradation

INTERVALS = (
    "Figures are in percent, with 95% intervals from resampling people. Where few people take "
    "part, or none errs, the true interval is wider."
)
_KEPT: dict[Extent, str] = {
    "severity": " Only its severity is new: the rest needs fakes of more people and families.",
    "lines": " Its probes for generated video are kept: new ones need many more people.",
    "all": "",
}


@dataclass(frozen=True)
class Refit:
    out: Path
    false_alarms: float
    background: Sequence[Person]


@dataclass(frozen=True)
class Plan:
    people: Sequence[Person]
    degradation: Degradation
    enrol_seconds: float | None
    poor_conditions: bool
    everyday: bool
    ablations: bool
    refit: Refit | None
    checks_off: frozenset[str]
    device: DeviceChoice
    calibration: Path  # the one in use


def evaluate(
    plan: Plan,
    out: Path,
    checkpoint: Checkpoint,
    calibrations: CalibrationFile,
    footage: Footage,
    pool: Executor,
    stage: Callable[[str], AbstractContextManager[Progress]],
) -> tuple[dict[Path, list[Table]], list[str]]:
    """Gives each corpus's tables, and the notes that go with them."""
    torch.set_num_threads(1)  # the pool fills the cores
    set_up = _describe(plan, checkpoint, footage.encodes_faces)
    notes = [set_up, INTERVALS]
    people = [*plan.people, *(plan.refit.background if plan.refit else ())]
    screen = Examiner(footage.runner, checkpoint, calibrations.calibration, None, plan.checks_off)
    trial_runner = TrialRunner(people, footage, screen, plan.degradation, plan.device)
    owners = [person for person in people if person.enrol]
    with stage("Enrolling") as progress:
        enrolments = pool.map(lambda person: trial_runner.enrol(person, plan.enrol_seconds), owners)
        for done, _ in enumerate(enrolments, 1):
            progress(done / len(owners))
    trials: list[Trial] = []
    with stage("Trying") as progress:
        jobs = list(
            trial_runner.jobs(POOR_CONDITIONS if plan.poor_conditions else (), bool(plan.refit))
        )
        jobs += EverydayTrials(trial_runner).jobs() if plan.everyday else ()
        for done, finished in enumerate(pool.map(lambda job: job(), jobs), 1):
            trials += finished
            progress(done / len(jobs))

    if plan.refit:
        with stage("Refitting"), TemporaryDirectory(dir=out) as scratch:
            drawn = drawn_trials(trial_runner, Path(scratch))
            start = calibrations.for_checkpoint(checkpoint.id)
            calibrations, extent = refit(trials, start, plan.refit.false_alarms, drawn)
        calibrations.save(plan.refit.out)
        notes.append(_describe_refit(plan.refit, trials, extent))
    elif calibrations.checkpoint != checkpoint.id:
        notes.append("The calibration was fitted with another checkpoint. --refit makes a new one.")

    folds = {person: calibrations.fold_of(person.videos) for person in people}
    trials = [_held_out(t, calibrations, folds[t.person], plan.checks_off) for t in trials]
    if fitted_on := sum(fold is not None for fold in folds.values()):
        notes.append(
            f"The calibration was fitted on {fitted_on} of these {len(folds)} people. Each of them "
            "is judged by a copy fitted without them, and their fakes by one fitted without that "
            "family of generators too. `mien verify` uses the whole fit, and differs a little."
        )

    with stage("Reporting"):
        tables = {}
        for corpus in dict.fromkeys(person.corpus for person in people):
            tables[corpus] = summarise([t for t in trials if t.person.corpus == corpus])
            if plan.ablations and any(person.corpus == corpus for person in owners):
                tables[corpus].append(ablate(trial_runner, corpus, pool))
        notes += sorted(trial_runner.faults)
        write_report(out, trials, tables, notes)
        rates = count_verdicts(trials, set_up)
        measured = plan.calibration
        if plan.refit:
            measured = plan.refit.out
            write_error_rates(path_beside(measured), rates, measured)
        write_error_rates(out / path_beside(measured).name, rates, measured)
    return tables, notes


def _held_out(
    trial: Trial, calibrations: CalibrationFile, fold: int | None, checks_off: frozenset[str]
) -> Trial:
    calibration = calibrations.leaving_out(fold, trial.family)
    # A forger may have cloned the voice, and a random copy's change of speed changes its pitch.
    if trial.label != "genuine" or trial.condition == RANDOM_COPY:
        trial = trial.without({VoiceMatch.name})
    return trial.judged_by(partial(calibration.judge, checks_off=checks_off))


def _describe(plan: Plan, checkpoint: Checkpoint, encodes_faces: bool) -> str:
    enrolment = f"the first {plan.enrol_seconds:g} s of speech" if plan.enrol_seconds else "whole"
    off = plan.checks_off | (set() if encodes_faces else {"face_match"})
    return (
        f"Checkpoint {checkpoint.id}. Trial clips: {plan.degradation}. Enrolments: {enrolment}. "
        f"Checks off: {', '.join(sorted(off)) or 'none'}."
    )


def _describe_refit(wanted: Refit, trials: Sequence[Trial], extent: Extent) -> str:
    calls = sum(t.label == "genuine" and bool(t.talking) for t in trials)
    note = (
        f"Wrote {wanted.out.name}, set for at most {100 * wanted.false_alarms:g}% of false alarms "
        f"on {calls} owners’ trials, degraded copies included."
    )
    if calls * wanted.false_alarms < 3:
        note += " That is too few trials to be sure of so low a rate."
    return note + _KEPT[extent]
