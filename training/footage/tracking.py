"""Footage to cached features, by the path that calls take."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatch
from itertools import groupby, islice
from pathlib import Path

from common.errors import MienError
from common.files import write_whole
from detector.face.basis import Basis
from detector.features import Features
from detector.runners.devices import cores
from detector.runtime import Runner
from detector.units import FPS, Array
from profiles.enrolment.footage import clips_with_a_stranger, stretch_shapes
from streaming.features.stream import seconds_of
from streaming.media.file_source import MediaFile
from training.footage.cache import Manifest
from training.footage.degradation import Degradation

VIDEO_SUFFIXES = {".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpg", ".ts", ".webm"}
IDENTITY_STRETCH_FRAMES = 2 * FPS
# The copies teach training what says nothing about a person.
VARIANTS = {
    "original": Degradation(),
    "mirrored": Degradation(mirror=True),
    "compressed": Degradation(scale=0.75, crf=30),
}


def videos_in(folder: Path) -> list[Path]:
    """The videos at any depth, less hidden files such as those that macOS leaves."""
    return sorted(
        path
        for path in folder.glob("**/*")
        if path.suffix.lower() in VIDEO_SUFFIXES and path.is_file() and path.name[0] != "."
    )


def find_videos(footage: Path, people: Sequence[str]) -> list[Path]:
    """The videos of these people. One in no person's folder counts as a person of its own."""
    videos = [
        video
        for video in videos_in(footage)
        if any(fnmatch(video.relative_to(footage).parts[0], pattern) for pattern in people)
    ]
    if not videos:
        raise MienError(
            "no_footage", f"Found no videos in {footage}. Lay it out as <person>/<video>."
        )
    return videos


def first_videos(footage: Path) -> list[Path]:
    """One video of each person."""
    videos = find_videos(footage, ["*"])
    return [next(own) for _, own in groupby(videos, lambda x: x.relative_to(footage).parts[0])]


@dataclass(frozen=True)
class Tracker:
    footage: Path
    cache: Path
    runner: Runner
    basis: Basis  # only to tell faces apart: what is cached does not depend on it

    def track(self, video: Path) -> Manifest | MienError:
        """Caches one video. Many threads may do so at once, as the networks free the GIL."""
        source = video.relative_to(self.footage)
        path = self.cache / f"{source}.json"
        if manifest := Manifest.read(path):
            return manifest
        try:
            manifest = self._track(MediaFile(video, str(source), max_minutes=math.inf))
        except MienError as error:
            return error
        write_whole(path, manifest.model_dump_json().encode())
        return manifest

    def _track(self, file: MediaFile) -> Manifest:
        shapes: list[list[Array]] = []
        for number, minute in enumerate(self._minutes(file, "original")):
            shapes.append(stretch_shapes(minute, self.basis, IDENTITY_STRETCH_FRAMES))
            write_whole(self._path(file, number, "original"), minute.to_bytes())
        if not any(shapes):
            raise MienError("too_little_speech", f"Nobody is seen speaking in {file.name}.")

        strangers = clips_with_a_stranger(shapes)
        kept = {number for number, own in enumerate(shapes) if own and number not in strangers}
        for number in set(range(len(shapes))) - kept:
            self._path(file, number, "original").unlink()
        files = [self._path(file, number, "original") for number in kept]
        for variant in list(VARIANTS)[1:] if kept else ():
            for number, minute in enumerate(self._minutes(file, variant)):
                if number in kept:
                    files.append(self._path(file, number, variant))
                    write_whole(files[-1], minute.to_bytes())
        names = sorted(path.name for path in files)
        return Manifest(files=names, minutes_with_a_stranger=len(strangers))

    def _minutes(self, file: MediaFile, variant: str) -> Iterator[Features]:
        seconds = seconds_of(VARIANTS[variant].apply(file), self.runner)
        while minute := list(islice(seconds, 60)):
            yield Features.join(minute)

    def _path(self, file: MediaFile, minute: int, variant: str) -> Path:
        return self.cache / f"{file.name}.{minute:03}.{variant}.safetensors"


@contextmanager
def workers(count: int | None = None) -> Iterator[Executor]:
    """A pool with a thread for each core, which drops the waiting jobs on an error or Ctrl-C."""
    pool = ThreadPoolExecutor(count or cores())
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
