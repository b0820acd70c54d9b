"""Fits a calibration to trials, and once more without each fold of people and each family."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal, get_args

import numpy as np

from common.errors import MienError
from common.files import digest_of
from detector.calibration.file import FOR_USE, CalibrationFile, fit_name
from detector.calibration.fusion import Calibration, Line, Threat, Weights, evidence_of
from detector.checks.base import Doubts, ThreatName
from detector.checks.catalogue import VETO_CHECKS, WEIGHED_CHECKS
from detector.measures.cues import GROUPS
from detector.measures.shape_metric import ShapeMetric
from detector.units import Array
from training.calibration.logistic import fit_line
from training.calibration.probe import fit_probes
from training.calibration.shapes import fit_shape_metric
from training.evaluation.corpus import THREAT_FAMILIES, Person
from training.evaluation.trial import AS_ASKED, JOINED, RANDOM_COPY, RANDOM_ROOM, SWAPPED, Trial

Extent = Literal["severity", "lines", "all"]

FITTED_CONDITIONS = (AS_ASKED, JOINED, RANDOM_COPY, RANDOM_ROOM, SWAPPED)  # the others test the fit
MAX_FOLDS = 5
NO_FOLD = -1  # that of the drawn callers, who are in every fit
MIN_PEOPLE = 4
MIN_FORGED_FOLDS = 3  # one to report on, and two to score each other for the fit
MIN_PEOPLE_FOR_PROBES = 50  # real ones, and as many forged
MAX_EXAMPLES = 4000  # for the probes, whose fit takes the cube of that
SEVERITIES = np.arange(0.05, 1.51, 0.05).round(2)
# Owners are accused mostly on another day. Few such people say little of the next one.
ENOUGH_OTHER_DAY_PEOPLE = 20
MAX_SEVERITY_WITH_FEWER = 0.6
REAL_FAIL_RATE = 0.06  # the share of real first contacts that fail `generated_face`
OWN_FAMILIES_WEIGHT = 4  # a threat's line learns from the other families too, for what is new
OTHER_DAY_WEIGHT = 3  # callers come on another day, and most owners' clips do not


@dataclass(frozen=True)
class _Window:
    trial: Trial
    share: float
    doubts: dict[str, Doubts]


def check_enough_people(people: Sequence[Person]) -> None:
    if sum(bool(person.enrol and person.genuine) for person in people) < MIN_PEOPLE:
        raise MienError(
            "too_few_people",
            f"A refit needs an enrolment and genuine clips of {MIN_PEOPLE} people or more.",
        )


def refit(
    trials: Sequence[Trial],
    current: CalibrationFile,
    false_alarms: float,
    drawn: Iterable[Trial] = (),
) -> tuple[CalibrationFile, Extent]:
    """Also says how much of it there was footage enough to fit. Only new probes need `drawn`."""
    trials = [
        trial.without(VETO_CHECKS)  # the weights must hold where those do not run
        for trial in trials
        if trial.readings and trial.label != "takeover"
        if trial.condition in FITTED_CONDITIONS
    ]
    check_enough_people(list({trial.person for trial in trials if trial.label == "genuine"}))
    people = {person for trial in trials for person in (trial.person, trial.speaker)}
    folds = _assign_folds(people)
    extent = _extent(trials, folds)
    if extent == "all":
        current = replace(current, folds={}, fits={FOR_USE: current.calibration})
        screened = [trial for trial in trials if trial.is_first_contact]
        screened = [*screened[:: math.ceil(len(screened) / MAX_EXAMPLES)], *drawn]
        screened = [trial for trial in screened if not np.isnan(trial.cues[GROUPS["flow"]]).any()]
        examples = np.array([trial.cues[GROUPS["flow"]] for trial in screened], np.float16)
    for person in people:  # what is kept of the current fit must still leave them out
        if (known := current.fold_of(person.videos)) is not None:
            folds[person.name] = known

    def is_kept(trial: Trial, left_out: frozenset[int | None], family: str | None) -> bool:
        own = {folds.get(person.name, NO_FOLD) for person in (trial.person, trial.speaker)}
        return not left_out & own and (family is None or trial.family != family)

    @cache
    def shape_metric(left_out: frozenset[int | None]) -> ShapeMetric:
        real = (t for t in trials if t.is_first_contact and t.label == "genuine")
        return fit_shape_metric(trial for trial in real if is_kept(trial, left_out, None))

    @cache
    def with_new_probes(left_out: frozenset[int | None], family: str | None) -> Calibration:
        chosen = np.array([is_kept(trial, left_out, family) for trial in screened])
        probes = fit_probes(screened, chosen, examples)
        return Calibration(current.calibration.weights, *probes, shape_metric(left_out))

    def fit(fold: int | None, family: str | None) -> Calibration:
        seen = [trial for trial in trials if is_kept(trial, frozenset({fold}), family)]
        fitted = current.leaving_out(fold, family)
        # Each person is read by probes that never met them, as a caller is.
        readers = dict.fromkeys(folds.values(), fitted)
        if extent == "all":
            fitted = with_new_probes(frozenset({fold} - {None}), family)
            readers = {x: with_new_probes(frozenset({fold, x} - {None}), family) for x in readers}

        def reader(trial: Trial) -> Calibration:
            return readers[folds[trial.person.name]]

        weights = fitted.weights
        if extent != "severity":
            weights = _fit_lines(seen, reader, weights, with_generated=extent == "all")
        owners = [t for t in seen if t.label == "genuine" and not t.is_first_contact]
        returning = {trial.person for trial in owners if trial.is_other_day}
        most = math.inf if len(returning) >= ENOUGH_OTHER_DAY_PEOPLE else MAX_SEVERITY_WITH_FEWER
        weights = _set_severity("severity", weights, owners, reader, false_alarms, most)
        if extent == "all":
            callers = [t for t in seen if t.label == "genuine" and t.is_first_contact]
            weights = _set_severity(
                "first_contact_severity", weights, callers, reader, false_alarms
            )
        return replace(fitted, weights=weights)

    fits = {**current.fits, FOR_USE: fit(None, None)}
    families = sorted({trial.family for trial in trials if trial.family})
    for fold in sorted(set(folds.values())):
        for family in [None, *families]:
            fits[fit_name(fold, family)] = fit(fold, family)
    digests = dict(sorted((digest_of(x.videos[0]), folds[x.name]) for x in people))
    fitted = replace(current, false_alarms=false_alarms, folds=current.folds | digests, fits=fits)
    return fitted, extent


def _assign_folds(people: set[Person]) -> dict[str, int]:
    """The most forged people first, so that they land in different folds."""
    order = sorted(people, key=lambda p: (not p.enrol, -len(p.fakes), p.name))
    names = dict.fromkeys(person.name for person in order)
    return {name: number % MAX_FOLDS for number, name in enumerate(names)}


def _extent(trials: Sequence[Trial], folds: Mapping[str, int]) -> Extent:
    forged = {(folds[t.person.name], t.family) for t in trials if t.family and t.person.enrol}
    if not forged or any(
        len({fold for fold, family in forged if family != left_out}) < MIN_FORGED_FOLDS
        for _, left_out in forged
    ):
        return "severity"
    people = Counter(label for label, _ in {(t.label, t.speaker.name) for t in trials})
    return "all" if min(people["genuine"], people["fake"]) >= MIN_PEOPLE_FOR_PROBES else "lines"


def _fit_lines(
    trials: Sequence[Trial],
    reader: Callable[[Trial], Calibration],
    current: Weights,
    with_generated: bool,
) -> Weights:
    windows = [
        _Window(trial, share, reader(trial).doubts(found))
        for trial in trials
        for share, found in zip(trial.shares(), trial.readings, strict=True)
    ]
    compared = [window for window in windows if not window.trial.is_first_contact]
    checks = current.checks | {
        name: _fit_check(name, compared) for name in WEIGHED_CHECKS if name != "generated_face"
    }
    if with_generated:
        checks["generated_face"] = _fit_generated([x for x in windows if x.trial.is_first_contact])
    threats = {name: _fit_threat(name, compared, checks) for name in get_args(ThreatName)}
    return current.model_copy(update={"checks": checks, "threats": threats})


def _fit_check(name: str, windows: Sequence[_Window]) -> Line:
    opponents = WEIGHED_CHECKS[name].opponents
    chosen = [x for x in windows if name in x.doubts and x.trial.label in ("genuine", *opponents)]
    values = np.array([window.doubts[name].values for window in chosen])
    scales = np.array([window.doubts[name].reliability for window in chosen])
    return fit_line(values, *_contest(chosen), scales, -1)


def _fit_generated(windows: Sequence[_Window]) -> Line:
    """Moved so that its evidence is zero where REAL_FAIL_RATE of real callers fall below."""
    line = _fit_check("generated_face", windows)
    readings: dict[tuple[str, str, str], list[tuple[float, float]]] = defaultdict(list)
    for window in windows:
        trial = window.trial
        found = window.doubts.get("generated_face")
        if found and trial.label == "genuine":
            weighed = found.values[0], window.share * found.reliability + 1e-9
            readings[trial.speaker.name, trial.file, trial.condition].append(weighed)
    means = [np.average(x[:, 0], weights=x[:, 1]) for x in map(np.array, readings.values())]
    calls = Counter(name for name, _, _ in readings)
    weights = [1 / calls[name] for name, _, _ in readings]
    bar = np.quantile(means, 1 - REAL_FAIL_RATE, weights=weights, method="inverted_cdf")
    return Line(slopes=line.slopes, bias=-line.slopes[0] * float(bar))


def _fit_threat(name: str, windows: Sequence[_Window], checks: Mapping[str, Line]) -> Threat:
    opponent = "impostor" if name == "impostor" else "fake"
    chosen = [window for window in windows if window.trial.label in ("genuine", opponent)]
    names = tuple(x for x, check in WEIGHED_CHECKS.items() if name in check.threats)
    evidence = [
        [evidence_of(x, checks[x], w.doubts[x]) if x in w.doubts else 0.0 for x in names]
        for w in chosen
    ]
    contest = _contest(chosen, THREAT_FAMILIES.get(name, ()))
    line = fit_line(np.array(evidence), *contest, np.ones(len(chosen)), 1)
    return Threat(checks=names, line=line)


def _contest(windows: Sequence[_Window], families: Sequence[str] = ()) -> tuple[Array, Array]:
    """Which windows are real callers', and the weights: they weigh as much as all opponents.

    Each person weighs the same for each family and day, but other days and `families` count more.
    """
    trials = [window.trial for window in windows]
    groups = [(t.label, t.person.name, t.family, t.is_other_day) for t in trials]
    sizes: dict[object, float] = defaultdict(float)
    for group, window in zip(groups, windows, strict=True):
        sizes[group] += window.share
    weights = np.array([w.share / sizes[x] for x, w in zip(groups, windows, strict=True)])
    labels = np.array([trial.label for trial in trials])
    is_real = labels == "genuine"
    weights[is_real & [trial.is_other_day for trial in trials]] *= OTHER_DAY_WEIGHT
    weights[[trial.family in families for trial in trials]] *= OWN_FAMILIES_WEIGHT
    for label in (kinds := set(labels)):
        share = 1 if label == "genuine" else 1 / max(1, len(kinds) - 1)
        weights[labels == label] *= share / weights[labels == label].sum()
    return is_real, weights


def _set_severity(
    field: str,
    weights: Weights,
    honest: Sequence[Trial],
    reader: Callable[[Trial], Calibration],
    rate: float,
    most: float = math.inf,
) -> Weights:
    """The most severe at which no more than that share of honest calls end suspect.

    For owners that must hold in each corpus, or one with many easy trials would excuse another.
    """

    def by_corpus(trials: Sequence[Trial]) -> Counter[object]:
        return Counter(trial.is_first_contact or trial.person.corpus for trial in trials)

    calls = by_corpus(honest)
    accused = honest
    for severity in SEVERITIES[most >= SEVERITIES][::-1]:
        weights = weights.model_copy(update={field: float(severity)})
        judged = (t.judged_by(replace(reader(t), weights=weights).judge) for t in accused)
        accused = [trial for trial in judged if trial.result.verdict == "suspect"]
        if all(count <= rate * calls[corpus] for corpus, count in by_corpus(accused).items()):
            break
    return weights
