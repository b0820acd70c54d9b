"""The commands `mien track`, `mien train` and `mien train-voice`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from cli import output
from cli.installation import load_models
from cli.output import Jobs, err, out
from common.errors import MienError
from common.files import write_whole

app = typer.Typer()


@app.command()
def track(
    footage: Annotated[Path, typer.Argument(help="A folder with a folder of videos per person.")],
    cache: Annotated[Path, typer.Option("--out", help="Where to keep the features.")],
    people: Annotated[
        list[str] | None, typer.Option(help="Only these people's folders, such as 'hdtf*'.")
    ] = None,
    jobs: Jobs = None,
) -> None:
    """Turn footage into cached features. What is already cached is skipped."""
    from training.footage.tracking import Tracker, find_videos, workers

    videos = find_videos(footage, people or ["*"])
    models = load_models()
    tracker = Tracker(footage, cache, models.runner, models.weights.front_end.basis)
    tracked = 0
    with output.progress_bar("Tracking") as progress, workers(jobs) as pool:
        for number, result in enumerate(pool.map(tracker.track, videos)):
            if isinstance(result, MienError):
                err.print(f"Skipped: {result.message}")
            else:
                tracked += bool(result.files)
                if dropped := result.minutes_with_a_stranger:
                    part = f"{dropped} min of " if result.files else ""
                    name = videos[number].relative_to(footage)
                    err.print(f"Dropped {part}{name}: the face changes identity.")
            progress((number + 1) / len(videos))
    out.print(f"{tracked} of {len(videos)} videos are in {cache}.")
    if not tracked:
        raise typer.Exit(output.EXIT_ERROR)


@app.command()
def train_voice(
    footage: Annotated[Path, typer.Argument(help="A folder with a folder of videos per person.")],
    space: Annotated[Path, typer.Option("--out", dir_okay=False, help="The file to write.")],
) -> None:
    """Learn how voices differ, and how microphones and rooms change one, for voice_match."""
    from training.calibration.voice_space import fit_to_footage

    runner = load_models().runner
    with output.progress_bar("Listening") as progress:
        write_whole(space, fit_to_footage(footage, runner, progress).to_bytes())
    out.print(f"Wrote {space}.")


@app.command()
def train(
    cache: Annotated[Path, typer.Argument(help="The folder that `mien track` wrote.")],
    checkpoint: Annotated[
        Path, typer.Option("--out", dir_okay=False, help="The checkpoint to write.")
    ],
    size: Annotated[
        Literal["small", "paper"], typer.Option(help="Width 128 × 4 layers, or 512 × 8.")
    ] = "small",
    steps: Annotated[int, typer.Option(min=1)] = 2500,
    batch_frames: Annotated[int, typer.Option(min=1, help="In a step of each process.")] = 2400,
    save_every: Annotated[int, typer.Option(min=1, help="Also validates, in steps.")] = 250,
    float32: Annotated[bool, typer.Option("--float32", help="No mixed precision.")] = False,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Pre-train on a learned expression basis, or on MIEN_FLAME. Repeat it to resume."""
    from detector.face.flame.file import read_flame
    from server.settings import load_settings
    from training.footage.cache import FeatureCache
    from training.pretraining.distributed import join_process_group
    from training.pretraining.pretrain import Recipe, pretrain

    settings = load_settings()
    flame = read_flame(settings.flame) if settings.flame else None
    clips = FeatureCache.open(cache)
    recipe = Recipe(size, steps, batch_frames, seed)
    with join_process_group(settings.device) as group:
        for reached in pretrain(clips, checkpoint, recipe, group, save_every, float32, flame):
            err.print(
                f"Step {reached.step} of {steps}: loss {reached.loss:.4f}; on unseen people "
                f"{reached.validation:.4f}, without sound {reached.validation_without_sound:.4f}"
            )
    if group.is_leader:
        also = f" and keep MIEN_FLAME (FLAME {flame.id})" if flame else ""
        out.print(
            f"Wrote {checkpoint}. To use it, set MIEN_CHECKPOINT{also}, then run "
            "`mien evaluate --refit`."
        )
