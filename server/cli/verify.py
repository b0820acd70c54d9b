"""verify."""

from pathlib import Path
from typing import Annotated

import typer

from server.cli import output
from server.cli.output import AsJson, Person

app = typer.Typer()


@app.command()
def verify(
    name: Person,
    file: Path,
    as_json: AsJson = False,
    plot: Annotated[
        Path | None, typer.Option(metavar="OUT.png", help="Draw the scores over time.")
    ] = None,
) -> None:
    """Score a recording. Exits with 0 if genuine, 1 if suspect, 2 on error, 3 if inconclusive."""
    from profiles.names import printable
    from server.workspace import Workspace
    from streaming.feature_stream import seconds_of
    from streaming.file_source import MediaFile
    from streaming.file_wording import message_of, reworded
    from streaming.verdict import MIN_SPEECH_TO_ACCUSE
    from streaming.verifier import Verifier

    recording = MediaFile(file)
    workspace = Workspace()
    profile = workspace.find_profile(name)
    workspace.own_calibration()  # refuses a foreign one before a slow refit
    with output.progress_bar("Fitting the profile to new weights") as progress:
        workspace.refit(profile, progress)
    verifier = Verifier(workspace.examiner(profile.id))

    steps = []
    for second in seconds_of(recording, workspace.runner):
        step = verifier.step(second)
        if step.type == "hint":
            step.message = message_of(step.code)
        steps.append(step)
        if not as_json:
            output.print_event(step.model_dump())
    result = reworded(verifier.tally.result(min_speech=MIN_SPEECH_TO_ACCUSE))

    if plot:
        from server.cli.plot import draw

        draw(steps, printable(f"{file.name} as {profile.name}: {result.verdict}"), plot)
    if as_json:
        windows = [step.model_dump() for step in steps if step.type == "score"]
        hints = [step.model_dump() for step in steps if step.type == "hint"]
        output.print_json({**result.model_dump(), "windows": windows, "hints": hints})
    else:
        output.print_result(result.model_dump())
    raise output.Verdicted(result.verdict)
