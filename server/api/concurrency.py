"""Bounds on how many clients may hold something, so that none of them can shut the others out."""

import asyncio
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager

from common.errors import MienError


class ConcurrencyLimit:
    """Limits the holders of something, in all and for each party. For the event loop only."""

    def __init__(self, size: int, code: str, what: str) -> None:
        self.taken = 0
        self._size = size
        self._code = code
        self._what = what
        self._by_party: Counter[Hashable] = Counter()

    @contextmanager
    def take(self, party: Hashable, share: int) -> Iterator[None]:
        if self._by_party[party] >= share:
            raise MienError(
                self._code, f"There are {share} such {self._what} already. Wait for one to end."
            )
        if self.taken >= self._size:
            raise MienError(
                "server_full", f"The server has too many {self._what}. Try again in a few seconds."
            )
        self.taken += 1
        self._by_party[party] += 1
        try:
            yield
        finally:
            self.taken -= 1
            self._by_party[party] -= 1
            if not self._by_party[party]:
                del self._by_party[party]


class PendingConnections:
    """Connections that have not said who they are yet. Each is closed after a time.

    When there are too many the oldest is closed, so that idle ones cannot keep new ones out.
    """

    def __init__(self, size: int, seconds: float) -> None:
        self._size = size
        self._seconds = seconds
        self._timers: dict[Callable[[], object], asyncio.TimerHandle] = {}

    def enter(self, dismiss: Callable[[], object]) -> None:
        self.leave(dismiss)
        if len(self._timers) >= self._size:
            self._dismiss(next(iter(self._timers)))
        loop = asyncio.get_running_loop()
        self._timers[dismiss] = loop.call_later(self._seconds, self._dismiss, dismiss)

    def leave(self, dismiss: Callable[[], object]) -> None:
        if timer := self._timers.pop(dismiss, None):
            timer.cancel()

    def _dismiss(self, dismiss: Callable[[], object]) -> None:
        self.leave(dismiss)
        dismiss()
