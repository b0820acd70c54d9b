"""What the commands print. Users' text is never read as markup, and cannot steer the terminal."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from common.errors import MienError
from common.text import printable

EXIT_ERROR = 2
EXIT_CODES = {"genuine": 0, "suspect": 1, "inconclusive": 3}

_COLOURS = {"genuine": "green", "suspect": "red", "inconclusive": "yellow"}


class _PlainConsole(Console):
    """Prints text as it is, with control and invisible characters written out as escapes."""

    def __init__(self, stderr: bool = False) -> None:
        super().__init__(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=stderr)

    def render_str(self, text: str, **options: Any) -> Text:
        return super().render_str("\n".join(map(printable, text.split("\n"))), **options)


out = _PlainConsole()
err = _PlainConsole(stderr=True)

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Jobs = Annotated[int | None, typer.Option(min=1, help="Threads to use.", show_default="cores")]
Person = Annotated[str, typer.Argument(metavar="NAME", help="A profile's name or id.")]


def print_json(content: object) -> None:
    print(json.dumps(content), flush=True)


def report_error(error: MienError) -> None:
    if "--json" in sys.argv:
        print_json(error.body())
    err.print(f"Error: {printable(error.message)}", style="red")


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(box=None, pad_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*map(printable, row))  # a line break too, which could pose as another row
    out.print(table, soft_wrap=False)


def print_event(event: Mapping[str, Any]) -> None:
    """One line for a score, a hint or a challenge."""
    if event["type"] == "challenge":
        asked = " ".join(event.get("movements") or ("digits", event["digits"]))
        out.print(f"{'':8}  {asked:<12}  {event.get('message', event['status'])}")
    if event["type"] not in ("score", "hint"):
        return
    if event["type"] == "hint":
        detail = event["message"]
    else:
        detail = f"score {event['score']:.2f}  rolling {event['rolling']:.2f}  {_checks(event)}"
    verdict = event["verdict"]
    out.print(f"{event['window']['end']:6.1f} s  {verdict:<12}  {detail}", style=_COLOURS[verdict])


def print_result(result: Mapping[str, Any]) -> None:
    from streaming.wording import MEANINGS

    verdict = result["verdict"]
    out.print(f"{verdict}: {MEANINGS[verdict]}", style=f"bold {_COLOURS[verdict]}")
    if result["score"] is not None:
        speech = result["speech_seconds"]
        out.print(f"score {result['score']:.2f} over {speech:.0f} s of speech  {_checks(result)}")
    if result["reason"]:
        out.print(result["reason"]["message"])


class VerdictExit(Exception):
    """Ends a command with the exit status of its verdict."""

    def __init__(self, verdict: str) -> None:
        self.status = EXIT_CODES[verdict]


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float], None]]:
    """Gives a function that takes the share done."""
    text = TextColumn("{task.description}", markup=False)
    columns = text, BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=err, transient=True, disable=not err.is_terminal) as bar:
        task = bar.add_task(printable(label), total=1)
        yield lambda done: bar.update(task, completed=done)


def _checks(result: Mapping[str, Any]) -> str:
    return "  ".join(f"{name} {outcome}" for name, outcome in result["checks"].items())
