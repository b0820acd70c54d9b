"""Whole commands, each in a process of its own."""

import statistics
from collections.abc import Iterator
from pathlib import Path

from cli.bench.figures import Figure
from cli.bench.installation import PERSON, Cost, Installation
from cli.bench.tracking import Tracking
from streaming.media.file_source import MediaFile
from streaming.synthetic import OWNER, write_clip

RUNS = 3
SHORT_SECONDS = 1


def measure(
    mien: Installation, video: MediaFile, tracking: Tracking, scratch: Path
) -> Iterator[Figure]:
    seconds = video.seconds
    enrolment = mien.run("enroll", PERSON, video.path, "--consent")
    yield Figure(f"mien enroll, {seconds:.0f} s of video", enrolment.seconds, "s")

    short = write_clip(scratch / "short.mp4", OWNER, SHORT_SECONDS)
    start_up, whole = (_median(mien, "verify", PERSON, path) for path in (short, video.path))
    each = (whole.cpu_seconds - start_up.cpu_seconds) / (seconds - SHORT_SECONDS)
    beside = ""
    if tracking.mediapipe:
        theirs = tracking.mediapipe * tracking.frame_rate
        beside = (
            f"{each / theirs:.2f}× MediaPipe's tracking of its {tracking.frame_rate:.0f} frames"
        )
    yield Figure("mien verify, one more second of video", 1000 * each, "ms of CPU", beside)
    yield Figure("mien verify, 1 s of video, start-up included", start_up.seconds, "s")
    yield Figure("mien --help", _median(mien, "--help").seconds, "s")


def _median(mien: Installation, *arguments: str | Path) -> Cost:
    runs = [mien.run(*arguments) for _ in range(RUNS)]
    return Cost(
        statistics.median(run.seconds for run in runs),
        statistics.median(run.cpu_seconds for run in runs),
    )
