"""Work on a video file: tracking a frame, and whole commands, each in a process of its own."""

import statistics
import subprocess
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import av
import numpy as np

from cli.bench.figures import Figure
from cli.bench.scratch_mien import PERSON, Cost, ScratchMien
from common.errors import MienError
from detector.face.tracker import FaceTracker
from detector.runtime import Runner
from detector.units import Array
from streaming.media.file_source import MediaFile
from streaming.media.frames import PictureConverter
from streaming.synthetic import OWNER, write_clip

RUNS = 3
SHORT_SECONDS = 1
FRAMES = 150
ROUNDS = 5  # taken in turns, so that a busy moment hits both sides


def measure(
    mien: ScratchMien, runner: Runner, video: MediaFile, mediapipe: Path | None, scratch: Path
) -> Iterator[Figure]:
    times, frames = zip(*islice(_pictures(video), FRAMES), strict=True)
    ours, theirs = _time_tracking(runner, np.array(frames), mediapipe, scratch)
    beside = "to compare with MediaPipe, give --mediapipe"
    if theirs:
        beside = f"MediaPipe: {1000 * theirs:.2f} ms, {theirs / ours:.2f}× as long"
    yield Figure("Tracking a frame", 1000 * ours, "ms of CPU", beside)

    enrolment = mien.run("enroll", PERSON, video.path, "--consent")
    yield Figure(f"mien enroll, {video.seconds:.0f} s of video", enrolment.seconds, "s")

    short = write_clip(scratch / "short.mp4", OWNER, SHORT_SECONDS)
    start_up, whole = (_median(mien, "verify", PERSON, path) for path in (short, video.path))
    each = (whole.cpu_seconds - start_up.cpu_seconds) / (video.seconds - SHORT_SECONDS)
    beside = ""
    if theirs:
        rate = (len(times) - 1) / (times[-1] - times[0])
        beside = f"{each / (theirs * rate):.2f}× MediaPipe's tracking of its {rate:.0f} frames"
    yield Figure("mien verify, one more second of video", 1000 * each, "ms of CPU", beside)
    yield Figure("mien verify, 1 s of video, start-up included", start_up.seconds, "s")
    yield Figure("mien --help", _median(mien, "--help").seconds, "s")


def _median(mien: ScratchMien, *arguments: str | Path) -> Cost:
    runs = [mien.run(*arguments) for _ in range(RUNS)]
    return Cost(
        statistics.median(run.seconds for run in runs),
        statistics.median(run.cpu_seconds for run in runs),
    )


def _time_tracking(
    runner: Runner, pictures: Array, mediapipe: Path | None, scratch: Path
) -> tuple[float, float | None]:
    """The CPU seconds a frame of mien, and of MediaPipe's own `process()` on the same pictures."""
    np.save(file := scratch / "pictures.npy", pictures)
    ours = []
    theirs = []
    for _ in range(ROUNDS):
        ours.append(_time_mien(runner, pictures))
        theirs += [_time_mediapipe(mediapipe, file)] if mediapipe else []
    return statistics.median(ours), statistics.median(theirs) if theirs else None


def _pictures(video: MediaFile) -> Iterator[tuple[float, Array]]:
    converter = PictureConverter()
    for media in video:
        if isinstance(media.frame, av.VideoFrame):
            yield media.time, converter.convert(media.frame, media.pixel_aspect)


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
