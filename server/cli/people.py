"""enroll and profiles."""

from pathlib import Path
from typing import Annotated

import typer

from server.cli import output
from server.cli.output import AsJson, Person, out

ADVISED_SPEECH_SECONDS = 50

app = typer.Typer()
profiles = typer.Typer(help="List, show, export, delete or refit profiles.")
app.add_typer(profiles, name="profiles")


@app.command()
def enroll(
    name: str,
    files: list[Path],
    consent: Annotated[
        bool, typer.Option("--consent", help="The person agrees to be enrolled.")
    ] = False,
) -> None:
    """Make a profile from at least 10 s of speech. 60 s or more, from two days, is advised."""
    from server.workspace import Workspace

    with output.progress_bar("Enrolling") as progress:
        profile = Workspace().enrol(name, files, consent, progress)
    speech = profile.speech_seconds or 0
    out.print(f"Enrolled {profile.name} ({profile.id}) from {speech:.0f} s of speech.")
    if speech < ADVISED_SPEECH_SECONDS:
        out.print("A minute or more, from two different days, gives surer verdicts.")


@profiles.callback(invoke_without_command=True)
def list_by_default(context: typer.Context, as_json: AsJson = False) -> None:
    if context.invoked_subcommand is None:
        list_profiles(as_json)


@profiles.command("list")
def list_profiles(as_json: AsJson = False) -> None:
    """List everyone who is enrolled."""
    from server.profile_views import ProfileView
    from server.workspace import Workspace

    views = [ProfileView.of(profile) for profile in Workspace().profiles.all()]
    if as_json:
        output.print_json({"data": [view.model_dump() for view in views]})
    elif not views:
        out.print("Nobody is enrolled yet. Use `mien enroll`, or the console.")
    else:
        rows = (
            (view.name, view.id, view.status, f"{view.speech_seconds or 0:.0f} s") for view in views
        )
        output.print_table(("Name", "Id", "Status", "Speech"), rows)


@profiles.command()
def show(name: Person) -> None:
    """Print one profile as JSON, with its record of consent."""
    from server.profile_views import ProfileView
    from server.workspace import Workspace

    out.print(ProfileView.of(Workspace().find_profile(name)).model_dump_json(indent=2))


@profiles.command()
def export(name: Person, file: Annotated[Path, typer.Argument(metavar="OUT.zip")]) -> None:
    """Write all that is held on a person."""
    from server.audit import command_line_user
    from server.export import write_export
    from server.workspace import Workspace

    workspace = Workspace()
    profile = workspace.find_profile(name)
    file.touch(mode=0o600, exist_ok=False)
    with file.open("wb") as archive:
        write_export(workspace, profile.id, archive)
    workspace.audit.note(command_line_user(), "profile.export", profile.id)
    out.print(f"Wrote {file}. It holds biometric data, and is not encrypted.")


@profiles.command()
def delete(name: Person) -> None:
    """Erase a person. Their sessions keep only verdicts and events."""
    from server.audit import command_line_user
    from server.workspace import Workspace

    workspace = Workspace()
    profile = workspace.find_profile(name)
    workspace.eraser.erase_profile(profile.id, command_line_user())
    out.print(f"Deleted {profile.name} ({profile.id}).")


@profiles.command()
def refit() -> None:
    """Fit the profiles that other weights made to the current ones, from their stored features."""
    from server.workspace import Workspace

    workspace, refitted = Workspace(), 0
    for profile in workspace.profiles.all():
        with output.progress_bar(profile.name) as progress:
            refitted += workspace.refit(profile, progress)
    out.print(f"Profiles refitted: {refitted}.")
