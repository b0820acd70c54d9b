"""Runs the stages that were asked for."""

import tempfile
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from cli.bench import inference
from cli.bench.figures import Figure
from detector.runners.model_store import ModelStore
from detector.weights.checkpoint import Checkpoint
from server.settings import Settings

MEDIA_PACKAGES = ("av", "aiortc", "sqlalchemy")
SYNTHETIC_SECONDS = 30


@dataclass(frozen=True)
class Plan:
    stages: Collection[str]
    video: Path | None
    mediapipe: Path | None
    calls: Sequence[int]


def run(settings: Settings, plan: Plan) -> Iterator[Figure]:
    store = ModelStore(settings.models, Checkpoint.load(settings.checkpoint))
    on_media = set(plan.stages) - {"inference"}
    missing = [name for name in MEDIA_PACKAGES if not find_spec(name)]
    if on_media and missing:
        yield Figure(", ".join(sorted(on_media)), None, note=f"need {', '.join(missing)}")
    elif on_media:
        with tempfile.TemporaryDirectory() as scratch:
            yield from _on_media(store, settings, plan, Path(scratch))
    if "inference" in plan.stages:
        yield from inference.measure(store, settings.device, plan.calls)


def _on_media(store: ModelStore, settings: Settings, plan: Plan, scratch: Path) -> Iterator[Figure]:
    from cli.bench import calls, commands, lists, tracking
    from cli.bench.installation import PERSON, Installation
    from streaming.media.file_source import MediaFile
    from streaming.synthetic import OWNER, write_clip

    runner = store.open(settings.device).runner
    if "lists" in plan.stages:
        yield from lists.measure(Installation(scratch / "lists", settings.device))
    if not {"files", "calls"} & set(plan.stages):
        return
    video = MediaFile(plan.video or write_clip(scratch / "caller.mp4", OWNER, SYNTHETIC_SECONDS))
    mien = Installation(scratch / "home", settings.device)
    if "files" in plan.stages:
        tracked = tracking.measure(runner, video, plan.mediapipe, scratch)
        yield tracked.figure()
        yield from commands.measure(mien, video, tracked, scratch)
    else:
        mien.run("enroll", PERSON, video.path, "--consent")
    if "calls" in plan.stages:
        yield from calls.measure(mien, video, plan.calls)
