"""The commands `mien call` and `mien demo`."""

from pathlib import Path
from typing import Annotated

import typer

from cli import output
from cli.installation import actor, open_services
from cli.output import AsJson

app = typer.Typer()


@app.command()
def call(
    arguments: Annotated[
        list[str],
        typer.Argument(metavar="[NAME] FILE", help="With no profile named, it is a first contact."),
    ],
    url: Annotated[str | None, typer.Option(show_default="http://127.0.0.1:8000")] = None,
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
        caller = Caller(url or settings.local_url(), key)
        session = asyncio.run(caller.call(name, partial(Playback, recording), show))
    if not as_json:
        output.print_result(session)
    raise output.VerdictExit(session["verdict"])


@app.command()
def demo() -> None:
    """Enrol a synthetic caller, then score a live call from it and one from a stranger."""
    from cli.demo import run_demo

    run_demo()
