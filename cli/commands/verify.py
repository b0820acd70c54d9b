"""The commands that judge a recording: `verify` and `screen`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cli import output
from cli.installation import load_models, open_services
from cli.output import AsJson, Person

if TYPE_CHECKING:
    from detector.examiner import Examiner
    from streaming.media.file_source import MediaFile

Plot = Annotated[Path | None, typer.Option(metavar="OUT.png", help="Draw the scores over time.")]

app = typer.Typer()


@app.command()
def verify(name: Person, file: Path, as_json: AsJson = False, plot: Plot = None) -> None:
    """Score a recording. Exits with 0 if genuine, 1 if suspect, 2 on error, 3 if inconclusive."""
    from streaming.media.file_source import MediaFile

    recording = MediaFile(file)
    services = open_services()
    profile = services.profiles.find(name)
    services.models.own_calibration()  # refuses a foreign one before a slow refit
    with output.progress_bar("Fitting the profile to new weights") as progress:
        services.profiles.refit(profile, progress)
    _judge(recording, services.profiles.examiner(profile.id), profile.name, as_json, plot)


@app.command()
def screen(file: Path, as_json: AsJson = False, plot: Plot = None) -> None:
    """Judge a recording with no enrolment. Exits with 1 if suspect, 2 on error, else 3."""
    from streaming.media.file_source import MediaFile

    _judge(MediaFile(file), load_models().examiner(), "a first contact", as_json, plot)


def _judge(
    recording: "MediaFile", examiner: "Examiner", who: str, as_json: bool, plot: Path | None
) -> None:
    from common.text import printable
    from streaming.pipeline import RECORDING, Pipeline

    pipeline = Pipeline(RECORDING, examiner)
    steps = []
    for second in pipeline.run(recording):
        steps.append(second.event)
        if not as_json:
            output.print_event(second.event.model_dump())
    result = pipeline.result()

    if plot:
        from cli.plot import draw

        draw(steps, printable(f"{recording.name} as {who}: {result.verdict}"), plot)
    if as_json:
        windows = [step.model_dump() for step in steps if step.type == "score"]
        hints = [step.model_dump() for step in steps if step.type == "hint"]
        output.print_json({**result.model_dump(), "windows": windows, "hints": hints})
    else:
        output.print_result(result.model_dump())
    raise output.VerdictExit(result.verdict)
