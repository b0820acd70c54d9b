"""One thread for each core."""

from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager

from detector.runners.devices import cores


@contextmanager
def workers(count: int | None = None) -> Iterator[Executor]:
    """Unlike a plain pool, it drops the waiting jobs on an error or Ctrl-C."""
    pool = ThreadPoolExecutor(count or cores())
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
