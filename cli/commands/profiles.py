"""The commands `mien enroll` and `mien profiles`."""

import re
from pathlib import Path
from typing import Annotated, Literal

import typer

from cli import output
from cli.installation import actor, open_services
from cli.output import AsJson, Person, out
from common.errors import MienError

SURVEYS_A_LISTING = 10  # each reads all of a profile's clips, and after an upgrade all lack one

app = typer.Typer()
profiles = typer.Typer(help="List, show, export, delete or refit profiles, or take clips out.")
app.add_typer(profiles, name="profiles")


@app.command()
def enroll(
    name: str,
    files: list[Path],
    consent: Annotated[
        bool, typer.Option("--consent", help="The person agrees to be enrolled.")
    ] = False,
    reference: Annotated[str | None, typer.Option(help="Your own id for the person.")] = None,
) -> None:
    """Make a profile from at least 10 s of speech. 60 s or more, from two days, is advised."""
    from profiles.strength import strength_of

    with output.progress_bar("Enrolling") as progress:
        profile = open_services().profiles.enrol(name, files, consent, actor(), progress, reference)
    speech = profile.speech_seconds or 0
    out.print(f"Enrolled {profile.name} ({profile.id}) from {speech:.0f} s of speech.")
    for duplicate in profile.duplicates or ():
        out.print(f"The face is very like that of {duplicate['id']}. Compare the two.")
    if strength := strength_of(profile):
        out.print(f"The profile is {strength.level}.")
        for improvement in strength.improvements:
            out.print(f"- {improvement.message}")


@profiles.callback(invoke_without_command=True)
def list_by_default(context: typer.Context, as_json: AsJson = False) -> None:
    if context.invoked_subcommand is None:
        list_profiles(as_json)


@profiles.command("list")
def list_profiles(as_json: AsJson = False) -> None:
    """List everyone who is enrolled."""
    from server.people.views import ProfileView

    service = open_services().profiles
    for _ in range(SURVEYS_A_LISTING):
        if not service.survey_next():
            break
    views = [ProfileView.of(profile) for profile in service.all()]
    if as_json:
        output.print_json({"data": [view.model_dump() for view in views]})
    elif not views:
        out.print("Nobody is enrolled yet. Use `mien enroll`, or the console.")
    else:
        rows = (
            (
                view.name,
                view.id,
                view.status,
                f"{view.speech_seconds or 0:.0f} s",
                view.strength.level if view.strength else "",
            )
            for view in views
        )
        output.print_table(("Name", "Id", "Status", "Speech", "Strength"), rows)


@profiles.command()
def show(name: Person) -> None:
    """Print one profile as JSON, with its strength, its record of consent and its additions."""
    from server.people.views import ProfileView

    service = open_services().profiles
    out.print(ProfileView.of(service.surveyed(service.find(name).id)).model_dump_json(indent=2))


@profiles.command()
def export(name: Person, file: Annotated[Path, typer.Argument(metavar="OUT.zip")]) -> None:
    """Write all that is held on a person."""
    services = open_services()
    profile = services.profiles.find(name)
    file.touch(mode=0o600, exist_ok=False)
    try:
        with file.open("wb") as archive:
            services.people.export(profile.id, archive, actor())
    except BaseException:
        file.unlink()  # a part of an export would pass for a whole one
        raise
    out.print(f"Wrote {file}. It holds biometric data, and is not encrypted.")


@profiles.command()
def delete(
    name: Person,
    sessions: Annotated[
        Literal["keep", "erase"],
        typer.Option(help="Kept sessions lose their notes, metadata and links."),
    ] = "keep",
) -> None:
    """Erase a person."""
    services = open_services()
    with_sessions = sessions == "erase"
    if with_sessions and re.fullmatch("prof_[0-9a-f]{24}", name):
        profile_id = name  # the sessions of someone who was erased before can still go
        person = name
    else:
        profile = services.profiles.find(name)
        profile_id = profile.id
        person = f"{profile.name} ({profile.id})"
    services.people.erase(profile_id, actor(), with_sessions)
    if with_sessions:
        out.print(f"Deleted {person}, with their sessions.")
    else:
        out.print(
            f"Deleted {person}. Any sessions of theirs keep their verdicts, events, decisions and "
            f"reference. To erase those too:\n  mien profiles delete {profile_id} --sessions erase"
        )


@profiles.command("take-out")
def take_out(
    name: Person,
    addition: Annotated[str, typer.Argument(help="Its id, from `mien profiles show`.")],
    keep_clips: Annotated[
        int | None,
        typer.Option(help="If its `clips` is null: how many videos the first enrolment had."),
    ] = None,
) -> None:
    """Take added clips out of a profile, and fit it again without them."""
    services = open_services()
    profile = services.profiles.find(name)
    ended = services.people.take_out_addition(profile.id, addition, keep_clips, actor())
    out.print(f"Took {addition} out of {profile.name}. Calls ended: {len(ended)}.")
    with output.progress_bar("Fitting the profile again") as progress:
        services.profiles.refit(services.profiles.get(profile.id), progress)
    out.print("The profile is ready for calls again.")


@profiles.command()
def refit() -> None:
    """Fit the profiles that other weights made to the current ones, from their stored features."""
    services = open_services()
    refitted = 0
    unreadable = 0
    for profile in services.profiles.all():
        try:
            with output.progress_bar(profile.name) as progress:
                refitted += services.profiles.refit(profile, progress)
        except MienError as error:
            if error.code != "profile_outdated":
                raise
            output.err.print(f"{profile.name} ({profile.id}): {error.message}")
            unreadable += 1
    out.print(f"Profiles refitted: {refitted}.")
    if unreadable:
        raise MienError("profile_outdated", f"Profiles that could not be refitted: {unreadable}.")
