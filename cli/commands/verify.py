"""verify and screen."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cli import output
from cli.output import AsJson, Person

if TYPE_CHECKING:
    from detector.checks.first_contact import AnyExaminer
    from streaming.media.file_source import MediaFile

Plot = Annotated[Path | None, typer.Option(metavar="OUT.png", help="Draw the scores over time.")]

app = typer.Typer()


@app.command()
def verify(name: Person, file: Path, as_json: AsJson = False, plot: Plot = None) -> None:
    """Score a recording. Exits with 0 if genuine, 1 if suspect, 2 on error, 3 if inconclusive."""
    from server.workspace import Workspace
    from streaming.media.file_source import MediaFile

    recording = MediaFile(file)
    workspace = Workspace()
    profile = workspace.find_profile(name)
    workspace.own_calibration()  # refuses a foreign one before a slow refit
    with output.progress_bar("Fitting the profile to new weights") as progress:
        workspace.refit(profile, progress)
    _judge(recording, workspace.examiner(profile.id), profile.name, as_json, plot)


@app.command()
def screen(file: Path, as_json: AsJson = False, plot: Plot = None) -> None:
    """Judge a recording with no enrolment. Exits with 1 if suspect, 2 on error, else 3."""
    from server.workspace import Workspace
    from streaming.media.file_source import MediaFile

    _judge(MediaFile(file), Workspace().first_contact(), "a first contact", as_json, plot)


def _judge(
    recording: "MediaFile", examiner: "AnyExaminer", who: str, as_json: bool, plot: Path | None
) -> None:
    from profiles.names import printable
    from streaming.features.stream import seconds_of
    from streaming.file_wording import message_of, reworded
    from streaming.verdict.tally import MIN_SPEECH_TO_ACCUSE
    from streaming.verifier import Verifier

    verifier = Verifier(examiner)
    steps = []
    for second in seconds_of(recording, examiner.runner):
        step = verifier.step(second)
        if step.type == "hint":
            step.message = message_of(step.code)
        steps.append(step)
        if not as_json:
            output.print_event(step.model_dump())
    result = reworded(verifier.tally.result(min_speech=MIN_SPEECH_TO_ACCUSE))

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
