"""Writes an evaluation's files: the trials, the figures, the plots, and a page of them all."""

import csv
import io
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from html import escape
from pathlib import Path

from common.files import write_whole
from detector.calibration.file import ErrorRates, VerdictCounts
from detector.calibration.fusion import probability
from detector.checks.catalogue import VETO_CHECKS, WEIGHED_CHECKS
from training.evaluation.plots import draw_all
from training.evaluation.summary import VERDICTS, Cell, Table, families, select, select_any
from training.evaluation.trial import AS_ASKED, ECHO, RANDOM_COPY, SHORT_ANSWERS, Trial
from training.footage.degradation import EVERYDAY_CONDITIONS, POOR_CONDITIONS

# New columns come last, for programs that count them.
_FIRST_CHECKS = ("talking_identity", "face_shape", "mouth_texture", "lip_sync", "face_match")
CHECKS = tuple(dict.fromkeys([*_FIRST_CHECKS, *WEIGHED_CHECKS, *VETO_CHECKS]))
COLUMNS = ("person", "file", "label", "method", "score", "verdict", *CHECKS)
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; margin: 2rem auto; max-width: 78rem; padding: 0 1rem }
.wide { overflow-x: auto } img { display: block; max-width: 100%; margin: 1.5rem 0 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; font-size: 13px }
th, td { padding: .25rem .6rem; border-bottom: 1px solid #ddd; text-align: right }
td { white-space: nowrap } tr > :first-child { text-align: left } h3 + p { color: #555 }
"""


def write_report(
    out: Path, trials: Sequence[Trial], tables: Mapping[Path, Sequence[Table]], notes: Sequence[str]
) -> None:
    """`tables` is by corpus."""
    compared = [trial for trial in trials if not trial.is_first_contact]
    is_plain = [t.condition == AS_ASKED and t.label not in ("dubbed", "takeover") for t in compared]
    plain = [_row(trial) for trial, chosen in zip(compared, is_plain, strict=True) if chosen]
    staged = [[*_row(t), t.condition] for t, x in zip(compared, is_plain, strict=True) if not x]
    screened = [[*_row(t), t.condition] for t in trials if t.is_first_contact]
    _write_csv(out / "trials.csv", [COLUMNS, *plain])
    _write_csv(out / "staged.csv", [(*COLUMNS, "condition"), *staged])
    _write_csv(out / "first-contacts.csv", [(*COLUMNS, "condition"), *screened])

    page = ["<h1>mien: evaluation</h1><ul>", *(f"<li>{escape(x)}</li>" for x in notes), "</ul>"]
    figures = []
    for number, (corpus, own) in enumerate(tables.items(), 1):
        page += [f"<h2>{escape(corpus.name)}</h2>", *map(_html, own[:2])]
        for name, figure in draw_all([t for t in trials if t.person.corpus == corpus]):
            file = f"{name}-{number}.png" if len(tables) > 1 else f"{name}.png"
            figure.savefig(out / file)
            page.append(f'<img src="{file}" alt="Plot: {name}">')
        page += map(_html, own[2:])
        figures.append({"name": corpus.name, "tables": {x.title: _json(x) for x in own}})

    head = (
        '<!doctype html><html lang="en"><meta charset="utf-8"><title>mien: evaluation</title>'
        f'<meta name="viewport" content="width=device-width"><style>{STYLE}</style>'
    )
    _write(out / "report.html", "\n".join([head, *page]))
    _write(out / "figures.json", json.dumps({"notes": notes, "corpora": figures}, default=asdict))


def count_verdicts(trials: Sequence[Trial], set_up: str) -> ErrorRates:
    """The few figures that go into each signed report."""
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
        f"Measured on recordings of {len({t.person.name for t in long_enough})} people with "
        "4 s of scored speech or more, and no challenge or replay check. Anyone whom the "
        "calibration was fitted on was judged by a copy fitted without them, and their forgeries "
        f"by one fitted without that family of generators too. {set_up}"
    )
    return ErrorRates(source=source, rows=rows)


def shown(cell: Cell) -> str:
    return "–" if cell is None else f"{cell:g}" if isinstance(cell, float) else str(cell)


def _row(trial: Trial) -> list[str]:
    evidence = trial.tallies[-1].evidence
    result = trial.result
    checks = [probability(evidence[name]) if name in evidence else None for name in CHECKS]
    score, *others = ("" if x is None else f"{x:.8g}" for x in (result.score, *checks))
    names = trial.person.name, trial.file, trial.label, trial.method
    return [*names, score, result.verdict, *others]


def _write_csv(path: Path, rows: Sequence[Sequence[str]]) -> None:
    text = io.StringIO()
    # A spreadsheet would run a name that starts as a formula does.
    csv.writer(text).writerows(
        ["'" * x.startswith(FORMULA_STARTS) + x for x in row] for row in rows
    )
    _write(path, text.getvalue())


def _write(path: Path, text: str) -> None:
    write_whole(path, text.encode(errors="replace"))


def _html(table: Table) -> str:
    def line(tag: str, cells: Sequence[Cell]) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(shown(cell))}</{tag}>' for cell in cells)}</tr>"

    lines = "\n".join([line("th", table.headings), *(line("td", row) for row in table.rows)])
    heading = f"<h3>{escape(table.title)}</h3><p>{escape(table.note)}</p>"
    return f'{heading}<div class="wide" tabindex="0"><table>{lines}</table></div>'


def _json(table: Table) -> dict[str, dict[str, Cell]]:
    return {str(row[0]): dict(zip(table.headings[1:], row[1:], strict=True)) for row in table.rows}


def _groups(trials: Sequence[Trial]) -> Iterator[tuple[str, list[Trial]]]:
    poor = (*map(str, POOR_CONDITIONS), RANDOM_COPY)
    owners = select(trials, "genuine")
    fakes = select(trials, "fake")
    yield "Owners", owners
    if len(other_day := [t for t in owners if t.is_other_day]) < len(owners):
        yield "Owners on another day", other_day
    yield "Owners in poor conditions", select_any(trials, "genuine", poor)
    yield "Owners in everyday conditions", select_any(trials, "genuine", EVERYDAY_CONDITIONS)
    yield "Owners in short answers", select_any(trials, "genuine", (SHORT_ANSWERS, ECHO))
    yield "Impostors", select(trials, "impostor")
    yield "Forgeries", fakes
    yield from ((f"Forgeries: {group[0].family}", group) for _, group in families(fakes))
    yield "Forgeries in poor conditions", select_any(trials, "fake", poor)
    yield "Forgeries in everyday conditions", select_any(trials, "fake", EVERYDAY_CONDITIONS)
    yield "Forgeries in short answers", select_any(trials, "fake", (SHORT_ANSWERS, ECHO))
    yield "Real first contacts", select(trials, "genuine", first_contact=True)
    yield "Forged first contacts", select(trials, "fake", first_contact=True)
