"""The commands that list, create and revoke API keys, and that replace the secret."""

from datetime import timedelta
from typing import Annotated, Literal

import typer

from cli import output
from cli.installation import actor, open_services, settings_with_secret
from cli.output import AsJson, out
from common.errors import MienError
from common.times import timestamp

app = typer.Typer()
keys = typer.Typer(help="List, create or revoke API keys.")
secrets = typer.Typer(help="Replace the installation's secret.", no_args_is_help=True)
app.add_typer(keys, name="keys")
app.add_typer(secrets, name="secret")


@keys.callback(invoke_without_command=True)
def list_by_default(context: typer.Context, as_json: AsJson = False) -> None:
    if context.invoked_subcommand is None:
        list_keys(as_json)


@keys.command("list")
def list_keys(as_json: AsJson = False) -> None:
    """List the keys that work. MIEN_API_KEY is not stored, and so is not among them."""
    rows = [
        (key.id, key.name, key.role, timestamp(key.expires_at) if key.expires_at else None)
        for key in open_services().credentials.valid_keys()
    ]
    if as_json:
        fields = "id", "name", "role", "expires_at"
        output.print_json({"data": [dict(zip(fields, row, strict=True)) for row in rows]})
    else:
        shown = ([cell or "never" for cell in row] for row in rows)
        output.print_table(("Id", "Name", "Role", "Expires"), shown)


@keys.command()
def create(
    name: Annotated[str, typer.Argument(help="Whose it is. Reports and the audit log show this.")],
    role: Annotated[
        Literal["agent", "admin", "reviewer", "monitor"],
        typer.Option(
            help="An agent cannot erase, export a person or audit. A reviewer only reads. "
            "A monitor reads only /metrics."
        ),
    ] = "agent",
    days: Annotated[int | None, typer.Option(min=1, max=3650, help="Until it expires.")] = None,
    as_json: AsJson = False,
) -> None:
    """Make a key, and print it this once."""

    services = open_services()
    lifetime = timedelta(days) if days else None
    key, secret = services.credentials.create_key(role, name, lifetime, actor())
    if as_json:
        return output.print_json({"id": key.id, "name": key.name, "role": role, "key": secret})
    out.print(f"The {role}'s key for {key.name} ({key.id}), shown only this once:\n  {secret}")
    if role != "monitor":
        url = services.settings.public_url or services.settings.local_url()
        out.print(f"To sign in to the console:\n  {url}/#key={secret}")


@keys.command()
def revoke(key: Annotated[str, typer.Argument(help="Its id or name.")]) -> None:
    """Stop a key from working."""
    services = open_services()
    found = [one for one in services.credentials.valid_keys() if key in (one.id, one.name)]
    if not found:
        raise MienError("key_not_found", f"There is no key {key!r}. `mien keys` lists them.")
    for one in found:
        if links := services.invitations.revoke_with_links(one, actor()):
            out.print(f"Enrolment links of this key that were withdrawn: {links}.")
        out.print(f"Revoked {one.name} ({one.id}).")


@secrets.command()
def rotate() -> None:
    """Encrypt everything with a new secret. Stop every server first.

    If the secret is in MIEN_SECRET_KEY, give the new one as MIEN_NEW_SECRET_KEY.
    """
    from server.services import rotate_secret

    settings = settings_with_secret("the installation")
    done = rotate_secret(settings, actor())
    if done.values is None:
        out.print("The database has the new secret already.")
    else:
        out.print(f"Encrypted {done.values:,} values with the new secret.")
    if done.old_secret_file:
        out.print(f"It is in {settings.secret_file}. Keep a copy of that elsewhere.")
    else:
        out.print("Set MIEN_SECRET_KEY to it on every server and pool before you start them.")
    old = done.old_secret_file or "the old secret"
    out.print(f"Earlier backups open only with {old}. Make a new one.")
    out.print("Reports have a new public key, which `mien report key` prints.")
    if not settings.webhook_secret:
        out.print("Give your webhook receiver the new secret that `mien webhooks secret` prints.")
