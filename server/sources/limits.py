"""What one caller's media may cost, whichever way it arrives."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

MAX_PIXELS = 4_000_000  # 2560×1440 either way up, with the decoder's padding
PACKET_CORES = 0.35  # of the event loop, which all calls share
DECODING_CORES = {"audio": 0.1, "video": 0.6}
BURST_SECONDS = 2.0


class TooMuch(Exception):
    """The caller sends more than its limits allow."""


class Allowance:
    """So much a second. What is unspent is saved for a burst, and a debt must be waited off."""

    def __init__(self, rate: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._rate = rate
        self._clock = clock
        self._paid_until = -float("inf")

    def seconds_owed(self) -> float:
        return max(0.0, self._paid_until - self._clock())

    def is_spent(self) -> bool:
        return self.seconds_owed() > 0

    def spend(self, amount: float) -> None:
        saved_since = max(self._paid_until, self._clock() - BURST_SECONDS)
        self._paid_until = saved_since + amount / self._rate


@contextmanager
def charged_to(cores: Allowance) -> Iterator[None]:
    """Spends the block's CPU time. Raises `TooMuch` in place of the block if none is left."""
    if cores.is_spent():
        raise TooMuch
    before = time.thread_time()
    try:
        yield
    finally:
        cores.spend(time.thread_time() - before)
