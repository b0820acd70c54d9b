"""serve, call and demo."""

from pathlib import Path
from typing import Annotated

import typer

from server.cli import output
from server.cli.output import AsJson, Person, out

app = typer.Typer()


@app.command()
def serve(
    host: Annotated[str | None, typer.Option(show_default="127.0.0.1")] = None,
    port: Annotated[int | None, typer.Option(show_default="8000")] = None,
) -> None:
    """Run the server, and print a sign-in link to its console."""
    from profiles.database import now
    from server import heap, logs
    from server.audit import command_line_user
    from server.credentials import SIGN_IN_LIFETIME
    from server.listener import Listener
    from server.settings import load_settings
    from server.workspace import Workspace

    heap.share_one_heap()
    settings = load_settings(host=host, port=port)
    logs.configure(settings.log_format)
    workspace = Workspace(settings)
    listener = Listener(workspace)
    workspace.warm_up()
    out.print(workspace.device.why)
    if key := workspace.credentials.issue_first_key(command_line_user()):
        out.print(f"Your API key, shown only this once:\n  {key}\n")
    if settings.public_url and settings.api_key and not out.is_terminal:
        # This is a service's log, which others may read.
        out.print(f"mien is running at {settings.public_url}. Sign in with MIEN_API_KEY.")
    else:
        sign_in = workspace.credentials.issue("admin", "the operator", now() + SIGN_IN_LIFETIME)[1]
        hours = SIGN_IN_LIFETIME.total_seconds() / 3600
        out.print(f"mien is running. Sign in to the console (valid for {hours:.0f} hours):")
        for url in dict.fromkeys((settings.public_url or listener.url, listener.url)):
            out.print(f"  {url}/#key={sign_in}", style="bold")
    listener.run()


@app.command()
def call(
    name: Person,
    file: Path,
    url: Annotated[str | None, typer.Option(show_default="http://127.0.0.1:8000")] = None,
    as_json: AsJson = False,
) -> None:
    """Play a video into a running server over WebRTC, and print the events."""
    import asyncio
    from contextlib import ExitStack
    from datetime import timedelta
    from functools import partial

    from profiles.database import now
    from server.audit import command_line_user
    from server.caller import Caller
    from server.webrtc.playback import Playback
    from server.workspace import Workspace
    from streaming.file_source import MAX_MINUTES, MediaFile

    recording = MediaFile(file)
    workspace = Workspace()
    settings = workspace.settings
    show = output.print_json if as_json else output.print_event
    with ExitStack() as stack:
        if settings.api_key:
            key = settings.api_key.get_secret_value()
        else:  # a server that shares this data folder accepts a key made in it
            until = now() + timedelta(minutes=MAX_MINUTES + 1)
            key_id, key = workspace.credentials.issue("agent", command_line_user(), until)
            stack.callback(workspace.credentials.revoke, key_id)
        caller = Caller(url or settings.local_url(), key)
        session = asyncio.run(caller.call(name, partial(Playback, recording), show))
    if not as_json:
        output.print_result(session)
    raise output.Verdicted(session["verdict"])


@app.command()
def demo() -> None:
    """Enrol a synthetic caller, then score a live call from it and one from a stranger."""
    from server.cli.demo import run_demo

    run_demo()
