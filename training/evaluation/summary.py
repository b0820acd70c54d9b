"""The figures of one corpus's trials, as tables."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from training.evaluation.footage import INTRUDER_SECONDS, TAKEOVER_AT_SECONDS
from training.evaluation.metrics import Estimate, rate
from training.evaluation.scores import RANKINGS, contest, mean_reading, paired_auc
from training.evaluation.trial import AS_ASKED, Label, Trial
from training.evaluation.trial_runner import EQUAL_SECONDS, SCREEN_SECONDS
from training.footage.degradation import EVERYDAY_CONDITIONS

VERDICTS = ("genuine", "inconclusive", "suspect")
REAL_AND_FAKE: tuple[Label, ...] = ("genuine", "fake")
SCREENED = "generated_face"
AMPLE_SPEECH_SECONDS = 8
TAKEOVER_LIMITS = (5, 10)  # seconds

Cell = str | int | float | Estimate | None


@dataclass(frozen=True)
class Table:
    title: str
    note: str
    headings: Sequence[str]
    rows: Sequence[Sequence[Cell]]


def select(
    trials: Sequence[Trial], label: Label, condition: str = AS_ASKED, first_contact: bool = False
) -> list[Trial]:
    wanted = label, condition, first_contact
    return [t for t in trials if (t.label, t.condition, t.is_first_contact) == wanted]


def select_any(trials: Sequence[Trial], label: Label, conditions: Iterable[str]) -> list[Trial]:
    return [trial for condition in conditions for trial in select(trials, label, condition)]


def summarise(trials: Sequence[Trial]) -> list[Table]:
    contests = [(name, a, b) for name, a, b in _contests(trials) if a and b]
    groups = [(name, group) for name, group in _groups(trials) if group]
    parts = [name for name in RANKINGS if name != "score"]
    tables = [
        Table(
            "Owners against others",
            "By the final score. A trial with no score is a tie in the AUC, and is left out of "
            "the equal error rate.",
            ("Against", "Owners", "Others", "No score", "AUC", "EER"),
            [
                (name, len(a), len(b), _unscored(a + b), contest(a, b).auc(), contest(a, b).eer())
                for name, a, b in contests
            ],
        ),
        _verdict_table("Verdicts", "By a call’s rules, which need 4 s of speech.", groups),
        _verdict_table(
            "Verdicts with enough speech",
            "Only the trials with 4 s of scored speech or more.",
            [(name, [t for t in group if t.has_enough_speech]) for name, group in groups],
        ),
        Table(
            "First contacts",
            f"The first {SCREEN_SECONDS} s of each clip, with no enrolment. Failed and Suspect are "
            "in percent. The AUC is that of "
            "generated_face against the real callers under the same condition; within pairs, "
            "against those clips of the same person.",
            ("Trials", "Count", "No score", "Failed", "Suspect", "AUC", "AUC within pairs"),
            list(_first_contacts(trials)),
        ),
        Table(
            "Each part alone",
            "AUC. talking_identity joins the diffusion score and the motion. The baseline compares "
            "the log-covariance of 24 expression values, and has no network.",
            ("Against", *parts),
            [(name, *(contest(a, b, part).auc() for part in parts)) for name, a, b in contests],
        ),
        Table(
            "Takeovers",
            f"The owner speaks for {TAKEOVER_AT_SECONDS} s, then another for "
            f"{INTRUDER_SECONDS[0]} to {INTRUDER_SECONDS[1]} s. The median is of those caught. "
            "A call that accused the owner first is left out.",
            ("By", "Calls", *(f"Suspect in {x} s" for x in TAKEOVER_LIMITS), "At all", "Median, s"),
            list(_takeovers(select(trials, "takeover"))),
        ),
        Table(
            "The paper’s threshold",
            "Percent of trials whose diffusion score is beyond μ + kσ of the enrolment’s held-out "
            "segments. mien’s verdicts do not use it.",
            ("Trials", "k = 1", "k = 2", "k = 3"),
            [(name, *_beyond_threshold(group)) for name, group in groups if name in _MAIN_GROUPS],
        ),
    ]
    return [table for table in tables if table.rows]


_MAIN_GROUPS = ("Owners", "Owners, another day", "Impostors", "Fakes")


def _contests(trials: Sequence[Trial]) -> Iterator[tuple[str, list[Trial], list[Trial]]]:
    owners = select(trials, "genuine")
    other_day = [trial for trial in owners if trial.is_other_day]
    sides: dict[str, Label] = {"Impostors": "impostor", "Fakes": "fake"}
    for name, label in sides.items():
        others = select(trials, label)
        yield name, owners, others
        if len(other_day) < len(owners):
            yield f"{name}; owners on another day", other_day, others
        yield f"{name}; the first {EQUAL_SECONDS} s of all", _starts(owners), _starts(others)
        for condition in _conditions(trials):
            spoiled = select(trials, "genuine", condition)
            yield f"{name}; both {condition}", spoiled, select(trials, label, condition)
    for name, fakes in _generators(trials):
        yield name, owners, fakes
    yield "Dubbed sound", owners, select(trials, "dubbed")


def _groups(trials: Sequence[Trial]) -> Iterator[tuple[str, list[Trial]]]:
    owners = select(trials, "genuine")
    yield "Owners", owners
    yield "Owners, another day", [trial for trial in owners if trial.is_other_day]
    ample = [trial for trial in owners if trial.result.speech_seconds >= AMPLE_SPEECH_SECONDS]
    yield f"Owners, {AMPLE_SPEECH_SECONDS} s of speech or more", ample
    yield from _by_condition(trials, "Owners", "genuine")
    yield "Impostors", select(trials, "impostor")
    yield from _by_condition(trials, "Impostors", "impostor")
    yield "Fakes", select(trials, "fake")
    yield from _by_condition(trials, "Fakes", "fake")
    yield from _by_condition(trials, "Takeovers", "takeover")
    yield from _generators(trials)
    yield "Dubbed sound", select(trials, "dubbed")


def _by_condition(
    trials: Sequence[Trial], name: str, label: Label
) -> Iterator[tuple[str, list[Trial]]]:
    yield f"{name}, all everyday conditions", select_any(trials, label, EVERYDAY_CONDITIONS)
    yield from ((f"{name}, {x}", select(trials, label, x)) for x in _conditions(trials))


def families(fakes: Sequence[Trial]) -> Iterator[tuple[str, list[Trial]]]:
    for family in sorted({trial.family or "" for trial in fakes}):
        yield f"Family {family}", [trial for trial in fakes if trial.family == family]


def _generators(trials: Sequence[Trial]) -> Iterator[tuple[str, list[Trial]]]:
    fakes = select(trials, "fake")
    yield from families(fakes)
    for method in sorted({trial.method for trial in fakes}):
        yield f"Generator {method}", [trial for trial in fakes if trial.method == method]


def _conditions(trials: Sequence[Trial]) -> list[str]:
    return sorted({trial.condition for trial in trials} - {AS_ASKED})


def _starts(trials: Sequence[Trial]) -> list[Trial]:
    return [t.start(EQUAL_SECONDS) for t in trials if t.tallies[-1].end >= EQUAL_SECONDS]


def _unscored(trials: Sequence[Trial]) -> int:
    return sum(trial.result.score is None for trial in trials)


def _verdicts(trials: Sequence[Trial]) -> Iterator[Cell]:
    for verdict in VERDICTS:
        outcomes = [(trial.person.name, trial.result.verdict == verdict) for trial in trials]
        yield sum(happened for _, happened in outcomes)
        yield rate(outcomes)


def _verdict_table(title: str, note: str, groups: Sequence[tuple[str, list[Trial]]]) -> Table:
    return Table(
        title,
        f"{note} The count, then the rate.",
        ("Trials", "Count", *(x for verdict in VERDICTS for x in (verdict, f"{verdict}, %"))),
        [(name, len(group), *_verdicts(group)) for name, group in groups if group],
    )


def _first_contacts(trials: Sequence[Trial]) -> Iterator[Sequence[Cell]]:
    for condition in (AS_ASKED, *_conditions(trials)):
        real, fakes = (select(trials, x, condition, first_contact=True) for x in REAL_AND_FAKE)
        suffix = f", {condition}" if condition else ""
        groups = [(f"Real callers{suffix}", real), (f"Fakes{suffix}", fakes)]
        for name, group in groups if condition else [*groups, *families(fakes)]:
            if group:
                failed = [(t.person.name, t.result.checks[SCREENED] == "fail") for t in group]
                accused = [(t.person.name, t.result.verdict == "suspect") for t in group]
                is_contest = real and group is not real
                auc = contest(real, group, SCREENED).auc() if is_contest else None
                paired = paired_auc(real, group, SCREENED) if is_contest else None
                yield name, len(group), _unscored(group), rate(failed), rate(accused), auc, paired


def _takeovers(trials: Sequence[Trial]) -> Iterator[Sequence[Cell]]:
    for name, is_forged in (("An impostor", False), ("A forgery", True)):
        delays = [
            next((tally.end for tally in t.tallies if tally.suspicion), math.inf)
            - TAKEOVER_AT_SECONDS
            for t in trials
            if t.readings and bool(t.method) == is_forged
        ]
        delays = [delay for delay in delays if delay > 0]  # the rest accused the owner
        if delays:
            caught = [delay for delay in delays if delay < math.inf]
            within = (sum(delay <= limit for delay in caught) for limit in TAKEOVER_LIMITS)
            median = float(np.median(caught)) if caught else None
            yield name, len(delays), *within, len(caught), median


def _beyond_threshold(trials: Sequence[Trial]) -> Iterator[Cell]:
    deviations = mean_reading(lambda found: found.deviations)
    for k in (1, 2, 3):
        yield rate([(trial.person.name, (deviations(trial) or 0) > k) for trial in trials])
