"""The commands `mien models` and `mien doctor`."""

from pathlib import Path
from typing import Annotated

import typer

from cli import output
from cli.installation import load_models
from cli.output import out
from common.errors import MienError

app = typer.Typer()
models = typer.Typer(help="List or fetch the models.")
app.add_typer(models, name="models")


@models.callback(invoke_without_command=True)
def list_by_default(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        list_models()


@models.command("list")
def list_models() -> None:
    """Show each network, where its weights come from, and whether it is ready."""
    from detector.networks.catalogue import NETWORKS

    store = load_models().store
    origins = {network.name: network.weights.origin for network in NETWORKS if network.weights}
    origins |= {x.name: store.checkpoint.path.name for x in NETWORKS if not x.weights}
    states = {
        network: f"ready, {path.stat().st_size / 1e6:.1f} MB" if path.is_file() else "not fetched"
        for network, path in store.graphs().items()
    }
    rows = ((name, origin, states.get(name, "not installed")) for name, origin in origins.items())
    output.print_table(("Network", "Weights", "State"), rows)
    out.print(f"Folder: {store.folder}")


@models.command()
def fetch(
    face_match: Annotated[
        bool, typer.Option("--face-match", help="Fail if the face recogniser cannot be fetched.")
    ] = False,
    source: Annotated[
        Path | None,
        typer.Option("--from", metavar="FILE", help="Take the recogniser from a .dat or .dat.bz2."),
    ] = None,
) -> None:
    """Download and convert what is missing. After this mien needs no internet."""
    store = load_models().store
    if face_match or source:
        store.install("face_encoder", source)
    store.fetch(again=True)
    list_models()


@app.command()
def doctor() -> None:
    """Say what is installed, which device runs, and whether a call can connect."""
    from cli.doctor.machine import examinations

    rows = []
    for part, examine in examinations().items():
        try:
            rows.append((part, "ok", examine()))
        except (MienError, OSError) as error:
            rows.append((part, "FAULT", str(error)))
    output.print_table(("Part", "State", "Detail"), rows)
    if any(state != "ok" for _, state, _ in rows):
        raise typer.Exit(output.EXIT_ERROR)
