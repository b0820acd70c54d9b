"""The few figures of an evaluation that go into each signed report."""

from collections.abc import Iterator, Sequence

from detector.weights.error_rates import ErrorRates, VerdictCounts
from training.evaluation.corpus import is_other_day
from training.evaluation.summary import VERDICTS, families, select
from training.evaluation.trial import RANDOM_COPY, Label, Trial
from training.footage.degradation import POOR_CONDITIONS


def count_verdicts(trials: Sequence[Trial], set_up: str) -> ErrorRates:
    long_enough = [trial for trial in trials if trial.has_enough_speech]
    rows = [
        VerdictCounts(
            trials=name,
            count=len(group),
            **{x: sum(trial.result.verdict == x for trial in group) for x in VERDICTS},
        )
        for name, group in _groups(long_enough)
        if group
    ]
    source = (
        f"Measured on recordings of {len({t.person.name for t in long_enough})} people that hold "
        "4 s of speech or more, with no challenge or replay check. Each was judged by a "
        f"calibration fitted without that person and that family of generators. {set_up}"
    )
    return ErrorRates(source=source, rows=rows)


def _groups(trials: Sequence[Trial]) -> Iterator[tuple[str, list[Trial]]]:
    def in_poor_conditions(label: Label) -> list[Trial]:
        return [t for x in (*POOR_CONDITIONS, RANDOM_COPY) for t in select(trials, label, str(x))]

    owners, fakes = select(trials, "genuine"), select(trials, "fake")
    yield "Owners", owners
    if len(other_day := [t for t in owners if is_other_day(t.file)]) < len(owners):
        yield "Owners on another day", other_day
    yield "Owners in poor conditions", in_poor_conditions("genuine")
    yield "Impostors", select(trials, "impostor")
    yield "Forgeries", fakes
    yield from ((f"Forgeries: {group[0].family}", group) for _, group in families(fakes))
    yield "Forgeries in poor conditions", in_poor_conditions("fake")
    yield "Real first contacts", select(trials, "genuine", first_contact=True)
    yield "Forged first contacts", select(trials, "fake", first_contact=True)
