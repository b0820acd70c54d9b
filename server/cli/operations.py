"""pool, backup and restore."""

import typer

app = typer.Typer()
