"""track and train."""

from pathlib import Path
from typing import Annotated

import typer

from server.cli import output
from server.cli.output import err, out

DEFAULT_STEPS = 2500
LOG_EVERY_STEPS = 250

app = typer.Typer()


@app.command()
def track(
    footage: Annotated[Path, typer.Argument(help="A folder with a folder of videos per person.")],
    cache: Annotated[Path, typer.Option("--out", help="Where to keep the features.")],
    people: Annotated[
        list[str] | None, typer.Option(help="Only these people's folders, such as 'hdtf*'.")
    ] = None,
) -> None:
    """Turn footage into cached features. What is already cached is skipped."""
    from detector.model_store import ModelStore
    from server.settings import load_settings
    from training.tracking import find_videos, track_videos

    videos = find_videos(footage, people or ["*"])
    models = ModelStore(load_settings().models)
    tracked = 0
    with output.progress_bar("Tracking") as progress:
        for done, error in enumerate(track_videos(videos, footage, cache, models), 1):
            if error:
                err.print(f"Skipped: {error.message}")
            tracked += error is None
            progress(done / len(videos))
    out.print(f"{tracked} of {len(videos)} videos are in {cache}.")
    if not tracked:
        raise typer.Exit(output.EXIT_ERROR)


@app.command()
def train(
    cache: Annotated[Path, typer.Argument(help="The folder that `mien track` wrote.")],
    checkpoint: Annotated[Path, typer.Option("--out", help="The checkpoint to write.")],
    steps: Annotated[int, typer.Option(min=1)] = DEFAULT_STEPS,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Learn the expression basis and pre-train the diffusion model."""
    from training.cache import FeatureCache
    from training.pretrain import pretrain

    clips = FeatureCache(cache)
    checkpoint.parent.mkdir(parents=True, exist_ok=True)  # fail now, not after the training
    losses: list[float] = []

    def report(loss: float) -> None:
        losses.append(loss)
        if len(losses) % LOG_EVERY_STEPS == 0 or len(losses) == steps:
            recent = losses[-LOG_EVERY_STEPS:]
            err.print(f"Step {len(losses)} of {steps}: loss {sum(recent) / len(recent):.4f}")

    pretrain(clips, checkpoint, steps, seed, report)
    out.print(f"Wrote {checkpoint}. To use it, set MIEN_CHECKPOINT and run `mien profiles refit`.")
