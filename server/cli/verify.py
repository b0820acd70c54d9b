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
    from server.workspace import Workspace
    from streaming.feature_stream import seconds_of
    from streaming.file_source import MediaFile
    from streaming.file_wording import reworded
    from streaming.verifier import Verifier

    recording = MediaFile(file)
    workspace = Workspace()
    profile = workspace.find_profile(name)
    with output.progress_bar("Fitting the profile to new weights") as progress:
        workspace.refit(profile, progress)
    verifier = Verifier(workspace.examiner(profile.id))

    steps = []
    for second in seconds_of(recording, workspace.runner):
        steps.append(verifier.step(second))
        if not as_json:
            output.print_event(steps[-1].model_dump())
    result = reworded(verifier.tally.result())

    if plot:
        from server.cli.plot import draw

        draw(steps, f"{file.name} as {profile.name}: {result.verdict}", plot)
    if as_json:
        windows = [step.model_dump() for step in steps if step.type == "score"]
        hints = [step.model_dump() for step in steps if step.type == "hint"]
        output.print_json({**result.model_dump(), "windows": windows, "hints": hints})
    else:
        output.print_result(result.model_dump())
    raise output.Verdicted(result.verdict)
