"""The `evaluate` command."""

import tempfile
from pathlib import Path
from typing import Annotated, Any

import typer

from cli import output
from cli.installation import load_models
from cli.output import Jobs, out
from common.errors import MienError

HEADLINE_ROWS = ("Owners", "Impostors", "Fakes", "Fakes; owners on another day", "Real callers")

app = typer.Typer()


def _degrade(text: str, low: float | None = None, high: float | None = None) -> Any:
    return typer.Option(help=text, min=low, max=high, rich_help_panel="Degrade the trial clips")


def _refit(text: str, **options: Any) -> Any:
    return typer.Option(help=text, rich_help_panel="Refit the calibration", **options)


@app.command()
def evaluate(
    corpora: Annotated[
        list[Path],
        typer.Argument(metavar="CORPUS...", help="<person>/enrol, genuine and fake, with videos."),
    ],
    folder: Annotated[Path, typer.Option("--out", help="Where to write the report.")],
    enrol_seconds: Annotated[
        float | None, typer.Option(min=10, max=1800, help="Enrol from only this much speech.")
    ] = None,
    poor_conditions: Annotated[
        bool, typer.Option("--poor-conditions", help="Also try six degraded copies of each clip.")
    ] = False,
    everyday: Annotated[
        bool, typer.Option("--everyday", help="Also try everyday rooms, cameras and conversations.")
    ] = False,
    ablations: Annotated[
        bool, typer.Option("--ablations", help="Also try other ways of scoring.")
    ] = False,
    cache: Annotated[
        Path | None, typer.Option(help="Keep the tracked features here, for the next run.")
    ] = None,
    jobs: Jobs = None,
    crf: Annotated[int | None, _degrade("Compress with H.264; 30 is a weak link.", 1, 51)] = None,
    blur: Annotated[float, _degrade("A Gaussian's width, in pixels.", 0, 50)] = 0,
    noise: Annotated[float, _degrade("Grain, in grey levels.", 0, 255)] = 0,
    scale: Annotated[float, _degrade("Resize by this factor.", 0.05, 2)] = 1,
    fps: Annotated[float | None, _degrade("Drop frames down to this rate.", 1, 120)] = None,
    mirror: Annotated[bool, _degrade("Flip left and right.")] = False,
    opus_kbps: Annotated[int | None, _degrade("Send the sound through Opus.", 6, 256)] = None,
    hiss_db: Annotated[float | None, _degrade("Add noise at this level, in dBFS.", -90, 0)] = None,
    sound_delay_ms: Annotated[int, _degrade("Negative if it is early.", -900, 900)] = 0,
    refit: Annotated[Path | None, _refit("The calibration to write.", dir_okay=False)] = None,
    false_alarms: Annotated[
        float | None,
        _refit("The share of owners to call suspect.", min=0, max=0.2, show_default="as now"),
    ] = None,
    background: Annotated[
        Path | None, _refit("Real video of many other people, for the probes.")
    ] = None,
) -> None:
    """Enrol each person of a corpus, run every trial, and report the error rates."""
    from training import evaluate as evaluation
    from training.calibration.refit import check_enough_people
    from training.evaluation.corpus import read_background, read_corpora
    from training.evaluation.footage import Footage
    from training.evaluation.report import shown
    from training.footage.degradation import Degradation
    from training.footage.tracking import workers

    people = read_corpora(corpora)
    models = load_models()
    calibrations = models.calibration_file
    checks_off = models.settings.checks_off
    degradation = Degradation(
        mirror=mirror,
        blur=blur,
        scale=scale,
        noise=noise,
        fps=fps,
        crf=crf,
        hiss_db=hiss_db,
        opus_kbps=opus_kbps,
        sound_delay_ms=sound_delay_ms,
    )
    wanted = None
    if refit:
        if degradation != Degradation() or checks_off:
            raise MienError(
                "invalid_option",
                "--refit needs every check on, and the clips as they are: it degrades them itself.",
            )
        check_enough_people(people)
        refit.parent.mkdir(parents=True, exist_ok=True)
        rate = calibrations.false_alarms if false_alarms is None else false_alarms
        wanted = evaluation.Refit(refit, rate, read_background(background) if background else ())
    elif background or false_alarms is not None:
        raise MienError("invalid_option", "--false-alarms and --background go with --refit FILE.")
    in_use = checks_off, models.settings.device, models.settings.calibration
    plan = evaluation.Plan(
        people, degradation, enrol_seconds, poor_conditions, everyday, ablations, wanted, *in_use
    )

    folder.mkdir(parents=True, exist_ok=True)  # fail now, not after the trials
    with tempfile.TemporaryDirectory(dir=folder) as scratch, workers(jobs) as pool:
        footage = Footage(models.runner, cache or Path(scratch))
        tables, notes = evaluation.evaluate(
            plan, folder, models.checkpoint, calibrations, footage, pool, output.progress_bar
        )

    for corpus, own in tables.items():
        for table in own[:2]:
            out.print(f"\n{corpus.name}: {table.title}", style="bold")
            columns = [n for n, heading in enumerate(table.headings) if not heading.endswith("%")]
            rows = (
                [shown(row[n]) for n in columns] for row in table.rows if row[0] in HEADLINE_ROWS
            )
            output.print_table([table.headings[n] for n in columns], rows)
    out.print("", *notes, f"The report is {folder / 'report.html'}", sep="\n")
