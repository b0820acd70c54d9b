"""Runs the stages that were asked for, and describes the machine that they ran on."""

import platform
import re
import tempfile
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import psutil
import torch

from cli.bench import inference
from cli.bench.figures import Figure
from detector.runners.devices import Unavailable, cores, installed_runtime
from detector.runners.model_store import ModelStore
from detector.runners.nvidia import gpu_name
from server.settings import Settings, open_models

MEDIA_PACKAGES = ("av", "aiortc", "sqlalchemy")
SYNTHETIC_SECONDS = 30


@dataclass(frozen=True)
class Plan:
    stages: Collection[str]
    video: Path | None
    mediapipe: Path | None
    calls: Sequence[int]


def run(settings: Settings, plan: Plan) -> Iterator[Figure]:
    store = open_models(settings).store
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
    from cli.bench import calls, files, lists, meeting
    from cli.bench.scratch_mien import PERSON, ScratchMien
    from streaming.media.file_source import MediaFile
    from streaming.synthetic import OWNER, write_clip

    runner = store.open(settings.device).runner
    if "lists" in plan.stages:
        yield from lists.measure(ScratchMien(scratch / "lists", settings.device))
    if not {"files", "calls", "meeting"} & set(plan.stages):
        return
    video = MediaFile(plan.video or write_clip(scratch / "caller.mp4", OWNER, SYNTHETIC_SECONDS))
    mien = ScratchMien(scratch / "home", settings.device)
    if "files" in plan.stages:
        yield from files.measure(mien, runner, video, plan.mediapipe, scratch)
    else:
        mien.run("enroll", PERSON, video.path, "--consent")
    if "calls" in plan.stages:
        yield from calls.measure(mien, video, plan.calls)
    if "meeting" in plan.stages:
        yield from meeting.measure(mien, video)


def describe_hardware() -> dict[str, str]:
    try:
        gpu = gpu_name()
    except Unavailable as error:
        gpu = f"none: {error}"
    memory = psutil.virtual_memory().total / 2**30
    return {
        "CPU": f"{_processor()}, {cores()} cores, {memory:.0f} GiB",
        "GPU": gpu,
        "Software": f"{platform.system()}, Python {platform.python_version()}, "
        f"{installed_runtime()}, torch {torch.__version__}",
    }


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return named[1] if named else platform.machine()
