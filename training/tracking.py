"""Footage to cached features, by the path that calls take."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatch
from os import cpu_count
from pathlib import Path

from detector.errors import MienError
from detector.features import Features
from detector.files import write_whole
from detector.model_store import ModelStore
from detector.runtime import Runner
from streaming.feature_stream import seconds_of
from streaming.file_source import MediaFile
from training.cache import cache_path
from training.variants import VARIANTS

VIDEO_SUFFIXES = {".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpg", ".ts", ".webm"}


def find_videos(footage: Path, people: Sequence[str]) -> list[Path]:
    videos = [
        path
        for person in footage.glob("*")
        if any(fnmatch(person.name, pattern) for pattern in people)
        for path in person.glob("**/*")
        if path.suffix.lower() in VIDEO_SUFFIXES
    ]
    if not videos:
        raise MienError(
            "no_footage", f"Found no videos in {footage}. Lay it out as <person>/<video>."
        )
    return sorted(videos)


def track_videos(
    videos: Sequence[Path], footage: Path, cache: Path, models: ModelStore
) -> Iterator[MienError | None]:
    """For each video, why it was skipped, or None. Threads suffice: the networks free the GIL."""
    runner = models.runner()
    with ThreadPoolExecutor(cpu_count()) as pool:
        yield from pool.map(lambda video: _track(video, footage, cache, runner), videos)


def _track(video: Path, footage: Path, cache: Path, runner: Runner) -> MienError | None:
    source = video.relative_to(footage)
    try:
        for name, vary in VARIANTS.items():
            target = cache_path(cache, source, name)
            if not target.exists():
                seconds = list(seconds_of(vary(MediaFile(video, str(source))), runner))
                if not seconds:
                    return MienError("too_little_speech", f"{source} is empty.")
                write_whole(target, Features.join(seconds).to_bytes())
    except MienError as error:
        return error
    return None
