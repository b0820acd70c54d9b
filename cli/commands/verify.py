"""The commands that judge a recording: `verify`, `screen`, and over WebRTC `call` and `demo`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cli import output
from cli.installation import actor, load_models, open_services
from cli.output import AsJson, Person

if TYPE_CHECKING:
    from detector.examiner import Examiner
    from streaming.media.file_source import MediaFile
    from streaming.meeting.choice import Meeting

Plot = Annotated[Path | None, typer.Option(metavar="OUT.png", help="Draw the scores over time.")]
IsMeeting = Annotated[
    bool, typer.Option("--meeting", help="Several people may be in it. Check only one of them.")
]
Face = Annotated[
    str | None,
    typer.Option(
        metavar="X,Y",
        help="With --meeting: check the face that starts here, such as 0.75,0.25 for top right.",
    ),
]

app = typer.Typer()


@app.command()
def verify(
    name: Person,
    file: Path,
    is_meeting: IsMeeting = False,
    face: Face = None,
    as_json: AsJson = False,
    plot: Plot = None,
) -> None:
    """Score a recording. Exits with 0 if genuine, 1 if suspect, 2 on error, 3 if inconclusive."""
    from streaming.media.file_source import MediaFile

    meeting = _meeting(is_meeting, face)
    recording = MediaFile(file)
    services = open_services()
    profile = services.profiles.find(name)
    services.models.own_calibration()  # refuses a foreign one before a slow refit
    with output.progress_bar("Fitting the profile to new weights") as progress:
        services.profiles.refit(profile, progress)
    examiner = services.profiles.examiner(profile.id)
    _judge(recording, examiner, profile.name, meeting, as_json, plot)


@app.command()
def screen(
    file: Path,
    is_meeting: IsMeeting = False,
    face: Face = None,
    as_json: AsJson = False,
    plot: Plot = None,
) -> None:
    """Judge a recording with no enrolment. Exits with 1 if suspect, 2 on error, else 3."""
    from streaming.media.file_source import MediaFile

    meeting = _meeting(is_meeting, face)
    recording = MediaFile(file)
    _judge(recording, load_models().examiner(), "a first contact", meeting, as_json, plot)


@app.command()
def call(
    arguments: Annotated[
        list[str],
        typer.Argument(metavar="[NAME] FILE", help="With no profile named, it is a first contact."),
    ],
    url: Annotated[str | None, typer.Option(show_default="this machine, at MIEN_PORT")] = None,
    is_meeting: IsMeeting = False,
    as_json: AsJson = False,
) -> None:
    """Play a video into a running server over WebRTC, and print the events."""
    import asyncio
    from contextlib import ExitStack
    from datetime import timedelta
    from functools import partial

    from cli.caller import Caller
    from cli.playback import Playback
    from common.times import now
    from server.settings import load_settings
    from streaming.media.file_source import MAX_MINUTES, MediaFile

    *names, file = arguments
    if len(names) > 1:
        raise typer.BadParameter("Give one name and one file. Put a name with spaces in quotes.")
    name = names[0] if names else None
    recording = MediaFile(Path(file))
    settings = load_settings()
    show = output.print_json if as_json else output.print_event
    with ExitStack() as stack:
        if settings.api_key:
            key = settings.api_key.get_secret_value()
        else:  # a server that shares this data folder accepts a key made in it
            credentials = open_services(settings).credentials
            until = now() + timedelta(minutes=MAX_MINUTES + 1)
            key_id, key = credentials.issue("agent", actor(), until)
            stack.callback(credentials.revoke, key_id)
        caller = Caller(url or settings.local_url(), key, is_meeting)
        session = asyncio.run(caller.call(name, partial(Playback, recording), show))
    if not as_json:
        output.print_result(session)
    raise output.VerdictExit(session["verdict"])


@app.command()
def demo(
    keep: Annotated[
        Path | None, typer.Option(help="Keep the drawn videos in this folder.", file_okay=False)
    ] = None,
) -> None:
    """Enrol a synthetic caller, then score a live call from it and one from a stranger."""
    from cli.demo import run_demo

    run_demo(keep)


def _meeting(is_meeting: bool, face: str | None) -> "Meeting | None":
    from streaming.events import Point
    from streaming.meeting.choice import Meeting

    if face is None:
        return Meeting() if is_meeting else None
    if not is_meeting:
        raise typer.BadParameter("It needs --meeting.", param_hint="--face")
    try:
        x, y = map(float, face.split(","))
        return Meeting(Point(x=x, y=y))
    except ValueError as error:
        advice = "Give two numbers from 0 to 1: from the left and from the top, such as 0.75,0.25."
        raise typer.BadParameter(advice, param_hint="--face") from error


def _judge(
    recording: "MediaFile",
    examiner: "Examiner",
    who: str,
    meeting: "Meeting | None",
    as_json: bool,
    plot: Path | None,
) -> None:
    from dataclasses import replace

    from common.text import printable
    from streaming.pipeline import RECORDING, Pipeline

    pipeline = Pipeline(replace(RECORDING, meeting=meeting), examiner)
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
