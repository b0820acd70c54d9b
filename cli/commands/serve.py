"""The operator's commands: `serve`, `sign-in`, `pool`, `backup` and `restore`."""

import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cli.installation import actor, open_services, settings_with_secret
from cli.output import out
from common.files import write_private
from common.times import now

if TYPE_CHECKING:
    from server.services import Services

app = typer.Typer()


@app.command()
def serve(
    host: Annotated[str | None, typer.Option(show_default="127.0.0.1")] = None,
    port: Annotated[int | None, typer.Option(show_default="8000")] = None,
) -> None:
    """Run the server, and print a sign-in link to its console."""
    from server.capacity import share_one_heap
    from server.listener import Listener
    from server.services import Services
    from server.settings import load_settings, open_models
    from server.telemetry import logs

    share_one_heap()
    settings = load_settings(host=host, port=port)
    logs.configure(settings.log_format, settings.log_level)
    models = open_models(settings, settings.calls_at_once)
    listener = Listener(settings, models)
    models.own_calibration()  # refuses a foreign one before the database is migrated
    services = Services(settings, models)  # refuses a wrong secret before a long download
    models.warm_up()
    out.print(models.device.why)
    urls = dict.fromkeys((settings.public_url or listener.url, listener.url))
    # FORCE_COLOR makes rich take a file for a terminal, and TTY_COMPATIBLE=0 the other way round.
    if sys.stdout.isatty() and out.is_terminal:
        _greet_a_terminal(services, urls)
    else:
        _greet_a_log(services, urls)
    services.close()  # the server builds its own, on its event loop
    listener.run()


@app.command()
def sign_in() -> None:
    """Print a link that signs an admin in to the console, once."""
    settings = settings_with_secret("the server")
    code = open_services(settings).credentials.issue_code(actor())
    _print_one_time_link([settings.public_url or settings.local_url()], code)


@app.command()
def pool(
    host: str = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8100,
    min_workers: Annotated[int, typer.Option(min=1)] = 1,
    max_workers: Annotated[int | None, typer.Option(min=1, show_default="GPUs, or cores")] = None,
    address: Annotated[
        str | None, typer.Option(help="Of a Ray cluster, or `auto`: start the pool there and exit.")
    ] = None,
) -> None:
    """Run a scoring pool on Ray Serve, for the servers whose MIEN_POOL_URL names it."""
    import signal
    from contextlib import suppress

    from server.auth.keyring import Keyring
    from server.inference.pool import cluster
    from server.network_settings import listen_on
    from server.settings import open_models

    settings = settings_with_secret("the servers that will use the pool", host=host)
    models = open_models(settings)
    models.own_calibration()  # refuses a foreign one
    key = Keyring(settings).pool_key
    if not address:
        with listen_on(host, port) as taken:  # Ray would silently share it with another pool
            port = taken.getsockname()[1]
        models.store.fetch()
    ray = cluster.joined_ray(address) if address else cluster.local_ray()
    with suppress(KeyboardInterrupt), ray as ray_address:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        workers = cluster.deploy(key, settings.device, host, port, min_workers, max_workers)
        out.print(f"The pool is running on Ray at {ray_address}, with {workers}.")
        out.print(f"  MIEN_POOL_URL={settings.local_url(port)}", style="bold")
        if not address:
            cluster.watch_local_ray()


@app.command()
def backup(file: Path) -> None:
    """Copy the whole database into one encrypted file. The server may be running."""
    from server.services import open_backups

    settings = settings_with_secret("the installation")
    counts = open_backups(settings).create(file, actor())
    secret = "MIEN_SECRET_KEY" if settings.secret_key else settings.secret_file
    out.print(f"Wrote {file} ({_described(counts)}).")
    out.print(f"It opens only with {secret}, which is not in it. Keep a copy of that elsewhere.")


@app.command()
def restore(file: Path) -> None:
    """Put a backup into an empty installation that has the same secret."""
    from server.services import open_backups

    settings = settings_with_secret("the installation that made the backup")
    made_at, counts = open_backups(settings).restore(file, actor())
    out.print(f"Restored the installation as it was at {made_at} ({_described(counts)}).")
    out.print("Whatever was erased or revoked after that is back. Erase or revoke it again.")


def _greet_a_terminal(services: "Services", urls: Iterable[str]) -> None:
    from server.auth.credentials import OPERATOR, SIGN_IN_LIFETIME

    if key := services.credentials.issue_first_key(actor()):
        out.print(f"Your API key, shown only this once:\n  {key}\n")
    hours = SIGN_IN_LIFETIME.total_seconds() / 3600
    out.print(f"mien is running. Sign in to the console (valid for {hours:.0f} hours):")
    _print_links(urls, services.credentials.issue("admin", OPERATOR, now() + SIGN_IN_LIFETIME)[1])


def _greet_a_log(services: "Services", urls: Iterable[str]) -> None:
    """Prints no secret that lasts, because others may read a log much later."""
    settings = services.settings
    if key := services.credentials.issue_first_key(actor()):
        write_private(settings.first_key_file, f"{key}\n")
        out.print(f"Your API key is in {settings.first_key_file}, which only its owner can read.")
    if settings.public_url and settings.api_key:
        out.print(f"mien is running at {settings.public_url}. Sign in with MIEN_API_KEY.")
    else:
        out.print("mien is running. `mien sign-in` prints a new link when this one is used up.")
        _print_one_time_link(urls, services.credentials.issue_code())


def _print_one_time_link(urls: Iterable[str], code: str) -> None:
    from server.auth.credentials import CODE_LIFETIME

    minutes = CODE_LIFETIME.total_seconds() / 60
    out.print(f"Sign in to the console (works once, within {minutes:.0f} minutes):")
    _print_links(urls, code)


def _print_links(urls: Iterable[str], secret: str) -> None:
    for url in urls:
        out.print(f"  {url}/#key={secret}", style="bold")


def _described(counts: Mapping[str, int]) -> str:
    return ", ".join(
        f"{name}: {counts.get(name, 0)}" for name in ("profiles", "sessions", "events")
    )
