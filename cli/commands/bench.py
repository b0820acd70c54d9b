"""The command `mien bench`."""

from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from cli import output
from cli.output import AsJson, out
from detector.runners.devices import DeviceChoice

app = typer.Typer()


class Stage(StrEnum):
    LISTS = "lists"
    FILES = "files"
    CALLS = "calls"
    MEETING = "meeting"
    INFERENCE = "inference"


@app.command()
def bench(
    device: Annotated[DeviceChoice | None, typer.Option(show_default="MIEN_DEVICE")] = None,
    only: Annotated[list[Stage] | None, typer.Option(help="Run this stage; repeatable.")] = None,
    video: Annotated[
        Path | None,
        typer.Option(help="One person talking for 30 s or more.", show_default="a drawn caller"),
    ] = None,
    mediapipe: Annotated[
        Path | None,
        typer.Option(help="A Python with mediapipe 0.10.21.", exists=True, dir_okay=False),
    ] = None,
    calls: Annotated[
        list[int] | None, typer.Option(min=1, max=2000, help="Hold this many at once; repeatable.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Time each stage and the whole on this machine, beside the baselines."""
    from cli.bench.stages import Plan, describe_hardware, run
    from server.settings import load_settings

    hardware = describe_hardware()
    plan = Plan(only or [*Stage], video, mediapipe, calls or ())
    figures = run(load_settings(device=device), plan)
    if as_json:
        output.print_json({"hardware": hardware, "figures": [*map(asdict, figures)]})
        return
    out.print(*(f"{part}: {detail}" for part, detail in hardware.items()), "", sep="\n")
    for figure in figures:
        value = "" if figure.value is None else f"{float(f'{figure.value:.3g}'):g}"
        out.print(f"{figure.name:<56} {value:>8} {figure.unit:<9} {figure.note}".rstrip())
