"""The commands `mien report` and `mien webhooks`."""

from pathlib import Path
from typing import Annotated

import typer

from cli import output
from cli.installation import open_services, settings_with_secret
from cli.output import AsJson, out
from common.times import timestamp

app = typer.Typer()
report = typer.Typer(help="Verify a signed report.", no_args_is_help=True)
webhooks = typer.Typer(help="List the waiting webhooks, or print their secret.")
app.add_typer(report, name="report")
app.add_typer(webhooks, name="webhooks")


@report.command("key")
def print_key() -> None:
    """Print the public key of this installation's reports."""
    print(_own_key())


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
    from server.reports.signing import verify

    content = verify(file.read_bytes(), key or _own_key())
    if as_json:
        return output.print_json(content)
    session = content["session"]
    out.print(f"The signature is valid. Session {session['id']} ended at {session['ended_at']}.")
    out.print(f"{content['verdict']}: {content['meaning']}")
    if liveness := content.get("liveness_meaning"):  # older reports have none
        out.print(liveness)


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


def _own_key() -> str:
    from server.reports.signing import SigningKey

    settings = settings_with_secret("the server", " To verify a report elsewhere, give --key.")
    return SigningKey.of(open_services(settings).keyring.signing_key).public_key
