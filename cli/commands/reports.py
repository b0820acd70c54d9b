"""The commands `mien report` and `mien webhooks`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cli import output
from cli.installation import open_services, settings_with_secret
from cli.output import AsJson, out
from common.times import timestamp

if TYPE_CHECKING:
    from server.reports.report import PublishedKeys

app = typer.Typer()
report = typer.Typer(help="Verify a signed report.", no_args_is_help=True)
webhooks = typer.Typer(help="List the waiting webhooks, or print their secret.")
app.add_typer(report, name="report")
app.add_typer(webhooks, name="webhooks")


@report.command("key")
def print_key(
    earlier: Annotated[
        bool, typer.Option("--all", help="Add the keys of earlier secrets, with their ends.")
    ] = False,
) -> None:
    """Print the public key of this installation's reports."""
    keys = _own_keys()
    print(keys.public_key)
    for key in keys.retired if earlier else ():
        print(f"{key.public_key} until {key.retired_at}")


@report.command()
def verify(
    file: Path,
    key: Annotated[
        str | None,
        typer.Option(help="The signer's public key.", show_default="this installation's"),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Check that a report is as it was signed. Exits with 0 if so, whatever its verdict."""
    from server.reports.signing import read_signed, verify

    text = file.read_bytes()
    retired = None
    if not key:
        own = _own_keys()
        named = read_signed(text).signature.public_key
        retired = next((x for x in own.retired if x.public_key == named), None)
        key = (retired or own).public_key
    content = verify(text, key)
    if as_json:
        return output.print_json(content)
    session = content["session"]
    out.print(f"The signature is valid. Session {session['id']} ended at {session['ended_at']}.")
    out.print(f"{content['verdict']}: {content['meaning']}")
    if liveness := content.get("liveness_meaning"):  # older reports have none
        out.print(liveness)
    if retired:
        out.print(
            f"Its key was retired at {retired.retired_at}. If that secret had leaked, compare "
            "this report with a new one of the same session."
        )


@webhooks.callback(invoke_without_command=True)
def list_waiting(context: typer.Context) -> None:
    if context.invoked_subcommand:
        return
    from storage import outbox

    rows = [
        (x.type, x.subject, str(x.attempts), x.last_fault or "", timestamp(x.due_at))
        for x in outbox.waiting(open_services().database)
    ]
    output.print_table(("Type", "About", "Tries", "Last fault", "Next try"), rows)


@webhooks.command()
def secret() -> None:
    """Print the secret with which a receiver verifies them."""
    print(open_services(settings_with_secret("the server")).keyring.webhook_secret)


def _own_keys() -> "PublishedKeys":
    settings = settings_with_secret("the server", " To verify a report elsewhere, give --key.")
    return open_services(settings).reports.public_keys()
