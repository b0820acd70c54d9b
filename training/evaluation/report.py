"""Writes an evaluation's files: the trials, the figures, the plots, and a page of them all."""

import csv
import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from html import escape
from pathlib import Path

from common.files import write_whole
from detector.checks.fusion import WEIGHED_CHECKS, probability
from training.evaluation.plots import draw_all
from training.evaluation.summary import Cell, Table
from training.evaluation.trial import AS_ASKED, Trial

# The others run on calls only. New columns come last, for programs that count them.
CHECKS = (*WEIGHED_CHECKS[:4], "face_match", *WEIGHED_CHECKS[4:])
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


def shown(cell: Cell) -> str:
    return "–" if cell is None else f"{cell:g}" if isinstance(cell, float) else str(cell)


def _row(trial: Trial) -> list[str]:
    evidence, result = trial.tallies[-1].evidence, trial.result
    checks = [probability(evidence[name]) if name in evidence else None for name in CHECKS]
    score, *others = ("" if x is None else f"{x:.8g}" for x in (result.score, *checks))
    return [
        trial.person.name,
        trial.file,
        trial.label,
        trial.method,
        score,
        result.verdict,
        *others,
    ]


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
