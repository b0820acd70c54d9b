"""Gathers what all calls want of the networks into batches."""

import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from queue import SimpleQueue

import numpy as np

from detector.networks.catalogue import BY_NAME
from detector.runners.base import DeviceRunner
from detector.runtime import Runner, Skipped, rows_of
from detector.units import Array
from server.capacity import MAX_LAG_SECONDS, LagLimits

BACKGROUND_SECONDS = 0.5  # after which it stops giving way, or a busy server would enrol nobody


@dataclass
class _Request:
    inputs: dict[str, Array]
    due: float
    media_arrival: float
    answer: SimpleQueue[list[Array] | Exception] = field(default_factory=SimpleQueue)


class Client:
    """The runner of one call or enrolment. It waits for each answer, so none can crowd the rest."""

    def __init__(self, scheduler: "Scheduler", is_live: bool) -> None:
        self.media_arrival = math.inf  # of what a call works on, by the monotonic clock
        self._scheduler = scheduler
        self._is_live = is_live

    def run(self, network: str, **inputs: Array) -> list[Array]:
        try:
            return self._run(network, inputs)
        except Skipped:
            self._scheduler.on_skip()
            raise

    def _run(self, network: str, inputs: dict[str, Array]) -> list[Array]:
        if BY_NAME[network].is_pooled and self._is_live and (pool := self._scheduler.pool):
            if self._scheduler._is_old(self.media_arrival):
                raise Skipped
            return pool.run(network, **inputs)
        patience = BY_NAME[network].gather_seconds if self._is_live else BACKGROUND_SECONDS
        request = _Request(inputs, time.monotonic() + patience, self.media_arrival)
        self._scheduler._submit(network, self._is_live, request)
        if isinstance(answer := request.answer.get(), Exception):
            raise answer
        return answer


class Scheduler:
    """Runs what is due first, `lanes` batches at a time. A window that has grown old is skipped.

    With a `pool`, that scores the calls' windows, and batches them itself.
    """

    def __init__(
        self,
        runner: DeviceRunner,
        lanes: int,
        pool: Runner | None = None,
        max_lag: float = MAX_LAG_SECONDS,
        on_batch: Callable[[str, int, float], None] = lambda network, requests, seconds: None,
        on_skip: Callable[[], None] = lambda: None,
    ) -> None:
        self.pool = pool
        self.lag_limits = LagLimits(max_lag)
        self.on_skip = on_skip
        self._on_batch = on_batch
        self._runner = runner
        self._queues: dict[tuple[str, bool], list[_Request]] = defaultdict(list)
        self._changed = threading.Condition()
        self._calls = 0
        self._busy_lanes = 0
        self._is_closed = False
        for _ in range(lanes):
            threading.Thread(target=self._serve, name="networks", daemon=True).start()

    @contextmanager
    def call(self) -> Iterator[Client]:
        with self._changed:
            self._calls += 1
        try:
            yield Client(self, is_live=True)
        finally:
            with self._changed:
                self._calls -= 1

    def background(self) -> Client:
        return Client(self, is_live=False)

    def waiting(self) -> dict[str, int]:
        with self._changed:
            return {
                network: sum(len(self._queues.get((network, live), ())) for live in (True, False))
                for network in BY_NAME
            }

    def close(self) -> None:
        """What is waiting is still answered."""
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()

    def _submit(self, network: str, is_live: bool, request: _Request) -> None:
        with self._changed:
            if self._is_closed:
                raise RuntimeError("The scheduler is closed")
            queue = self._queues[network, is_live]
            queue.append(request)
            # A lane learns of a queue's deadline from its first request.
            if len(queue) == 1 or len(queue) >= self._full_batch(network):
                self._changed.notify()

    def _serve(self) -> None:
        while taken := self._next_batch():
            self._answer(*taken)
            with self._changed:
                self._busy_lanes -= 1

    def _next_batch(self) -> tuple[str, list[_Request]] | None:
        with self._changed:
            while self._queues or not self._is_closed:
                now = time.monotonic()
                by_deadline = sorted(self._queues.items(), key=lambda entry: entry[1][0].due)
                for (network, is_live), queue in by_deadline:
                    is_full = len(queue) >= self._full_batch(network)
                    # An enrolment takes no second lane, whose core the calls' packets may need.
                    if queue[0].due <= now or (is_full if is_live else not self._busy_lanes):
                        self._busy_lanes += 1
                        return network, self._take(network, is_live)
                self._changed.wait(by_deadline[0][1][0].due - now if by_deadline else None)
        return None

    def _full_batch(self, network: str) -> int:
        return min(self._calls, self._runner.max_batch[network])

    def _take(self, network: str, is_live: bool) -> list[_Request]:
        queue = self._queues.pop((network, is_live))
        size = self._runner.max_batch[network]
        if queue[size:]:
            self._queues[network, is_live] = queue[size:]
        if self._queues:
            self._changed.notify()  # another lane takes over the watch
        return queue[:size]

    def _answer(self, network: str, taken: list[_Request]) -> None:
        began = time.monotonic()
        batch = []
        for request in taken:
            if BY_NAME[network].may_skip and self._is_old(request.media_arrival):
                request.answer.put(Skipped())
            else:
                batch.append(request)
        try:
            answers: list[list[Array] | Exception] = [*self._run_together(network, batch)]
        except Exception as error:  # it is the callers' to handle, and the lane must live on
            answers = [error] * len(batch)
        for request, answer in zip(batch, answers, strict=True):
            request.answer.put(answer)
        if batch:
            self._on_batch(network, len(batch), time.monotonic() - began)

    def _run_together(self, network: str, batch: list[_Request]) -> list[list[Array]]:
        if len(batch) < 2:
            return [self._runner.run(network, **request.inputs) for request in batch]
        joined = {name: np.concatenate([x.inputs[name] for x in batch]) for name in batch[0].inputs}
        outputs = self._runner.run(network, **joined)
        ends = np.cumsum([rows_of(request.inputs) for request in batch]).tolist()
        return [
            [output[start:end] for output in outputs]
            for start, end in zip([0, *ends], ends, strict=False)
        ]

    def _is_old(self, media_arrival: float) -> bool:
        return time.monotonic() - media_arrival > self.lag_limits.window
