"""A measurement, and how one is taken."""

import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

MIN_RUNS = 3
MIN_SECONDS = 0.5


@dataclass(frozen=True)
class Figure:
    name: str
    value: float | None  # None where it could not be measured; the note says why
    unit: str = ""
    note: str = ""


def milliseconds(work: Callable[[], object]) -> float:
    """The median time of `work`, after one run that is not counted."""
    work()
    times: list[float] = []
    while len(times) < MIN_RUNS or sum(times) < MIN_SECONDS:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def p95_milliseconds(seconds: Sequence[float]) -> float | None:
    return 1000 * float(np.percentile(seconds, 95)) if seconds else None
