"""Tracking a frame, beside MediaPipe's own `process()` on the same pictures."""

import statistics
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import av
import numpy as np

from cli.bench.figures import Figure
from common.errors import MienError
from detector.face.tracker import FaceTracker
from detector.runtime import Runner
from detector.units import Array
from streaming.media.file_source import MediaFile
from streaming.media.frames import PictureConverter

FRAMES = 150
ROUNDS = 5  # taken in turns, so that a busy moment hits both sides


@dataclass(frozen=True)
class Tracking:
    """In CPU seconds a frame."""

    ours: float
    mediapipe: float | None
    frame_rate: float

    def figure(self) -> Figure:
        beside = "to compare with MediaPipe, give --mediapipe"
        if theirs := self.mediapipe:
            beside = f"MediaPipe: {1000 * theirs:.2f} ms, {theirs / self.ours:.2f}× as long"
        return Figure("Tracking a frame", 1000 * self.ours, "ms of CPU", beside)


def measure(runner: Runner, video: MediaFile, mediapipe: Path | None, scratch: Path) -> Tracking:
    times, frames = zip(*islice(_pictures(video), FRAMES), strict=True)
    pictures, file = np.array(frames), scratch / "pictures.npy"
    np.save(file, pictures)
    ours, theirs = [], []
    for _ in range(ROUNDS):
        ours.append(_time_mien(runner, pictures))
        theirs += [_time_mediapipe(mediapipe, file)] if mediapipe else []
    rate = (len(times) - 1) / (times[-1] - times[0])
    return Tracking(statistics.median(ours), statistics.median(theirs) if theirs else None, rate)


def _pictures(video: MediaFile) -> Iterator[tuple[float, Array]]:
    maker = PictureConverter()
    for media in video:
        if isinstance(media.frame, av.VideoFrame):
            yield media.time, maker.convert(media.frame, media.pixel_aspect)


def _time_mien(runner: Runner, pictures: Array) -> float:
    tracker = FaceTracker(runner)
    tracker.track(pictures[0])
    start = time.process_time()
    for picture in pictures:
        tracker.track(picture)
    return (time.process_time() - start) / len(pictures)


def _time_mediapipe(python: Path, pictures: Path) -> float:
    program = Path(__file__).with_name("mediapipe_peer.py")
    done = subprocess.run([python, "-I", program, pictures], capture_output=True, text=True)
    if done.returncode:
        raise MienError(
            "invalid_option",
            f"{python} cannot run MediaPipe: {done.stderr.strip().splitlines()[-1:]}. "
            "Name the Python of an environment with mediapipe==0.10.21.",
        )
    return float(done.stdout)
