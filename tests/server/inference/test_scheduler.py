"""The order of work, on a runner that waits to be let go. No test depends on how fast it is."""

import queue
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from detector.networks.catalogue import BY_NAME
from detector.runtime import Skipped
from server.capacity import LagLimits, has_room
from server.inference import scheduler as scheduling
from server.inference.scheduler import Scheduler
from tests.support import wait_for


class Doubler:
    def __init__(self, max_batch):
        self.max_batch = dict.fromkeys(BY_NAME, max_batch)
        self.batches, self.may_finish = queue.SimpleQueue(), threading.Event()

    def run(self, network, x):
        self.batches.put((network, x.tolist()))
        self.may_finish.wait()
        if (x < 0).any():
            raise ValueError("negative")
        return [2 * x, -x]

    def seen(self):
        return [self.batches.get() for _ in range(self.batches.qsize())]


class Bench:
    """One lane, kept busy until `release`, so that requests pile up in a known order."""

    def __init__(self, stack, max_batch):
        self.stack, self.runner = stack, Doubler(max_batch)
        self.scheduler = Scheduler(self.runner, lanes=1)
        self.pool = stack.enter_context(ThreadPoolExecutor(16))
        stack.callback(self.scheduler.close)
        stack.callback(self.runner.may_finish.set)
        self.pool.submit(self.scheduler.background().run, "face_mesh", x=np.zeros(1))
        self.runner.batches.get()

    def ask(self, network, value, client=None, age=None):
        client = client or self.stack.enter_context(self.scheduler.call())
        if age is not None:
            client.media_arrival = time.monotonic() - age
        before = self.waiting()
        answer = self.pool.submit(client.run, network, x=np.array([value]))
        wait_for(lambda: self.waiting() > before)
        return answer

    def waiting(self):
        return sum(map(len, list(self.scheduler._queues.values())))

    def release(self):
        self.runner.may_finish.set()


@pytest.fixture
def bench():
    with ExitStack() as stack:
        yield Bench(stack, max_batch=3)


def test_calls_share_batches_in_the_order_in_which_they_came(bench):
    answers = [bench.ask("face_mesh", value) for value in range(1, 6)]
    bench.release()
    assert [answer.result()[0].item() for answer in answers] == [2, 4, 6, 8, 10]
    assert bench.runner.seen() == [("face_mesh", [1, 2, 3]), ("face_mesh", [4, 5])]


def test_a_batch_waits_for_the_other_calls_and_no_longer(bench, monkeypatch):
    monkeypatch.setitem(BY_NAME, "scorer", replace(BY_NAME["scorer"], gather_seconds=3600))
    bench.release()
    other = bench.stack.enter_context(bench.scheduler.call())
    first = bench.ask("scorer", 1)
    assert other.run("face_mesh", x=np.ones(1))[0] == 2  # at its deadline, though alone
    assert not first.done()
    other.run("scorer", x=np.array([2]))
    assert bench.runner.seen() == [("face_mesh", [1]), ("scorer", [1, 2])]


@pytest.mark.parametrize(("patience", "order"), [(3600, [2, 1]), (0, [1, 2])])
def test_an_enrolment_gives_way_but_not_for_ever(bench, monkeypatch, patience, order):
    monkeypatch.setattr(scheduling, "BACKGROUND_SECONDS", patience)
    answers = bench.ask("face_mesh", 1, bench.scheduler.background()), bench.ask("face_mesh", 2)
    bench.release()
    assert all(answer.result() for answer in answers)
    assert [values for _, values in bench.runner.seen()] == [[value] for value in order]


def test_an_old_window_is_skipped_and_an_old_frame_is_not(bench):
    old, fresh = bench.ask("scorer", 1, age=5), bench.ask("scorer", 2, age=-3600)
    frame = bench.ask("face_mesh", 3, age=5)
    bench.release()
    assert isinstance(old.exception(), Skipped)
    assert (fresh.result()[0], frame.result()[0]) == (4, 6)
    assert ("scorer", [2]) in bench.runner.seen()


def test_a_failure_reaches_its_callers_and_the_lane_lives_on(bench):
    failing, later = bench.ask("face_mesh", -1), bench.ask("scorer", 1)
    bench.release()
    assert isinstance(failing.exception(), ValueError)
    assert later.result()[0] == 2


@given(
    work=st.lists(
        st.lists(st.tuples(st.sampled_from(list(BY_NAME)[:2]), st.integers(1, 3)), max_size=3),
        min_size=1,
        max_size=6,
    ),
    lanes=st.integers(1, 3),
    max_batch=st.integers(1, 4),
)
def test_every_call_gets_its_own_rows_back(work, lanes, max_batch):
    runner = Doubler(max_batch)
    runner.may_finish.set()
    scheduler = Scheduler(runner, lanes)

    def call(number):
        with scheduler.call() as client:
            for turn, (network, rows) in enumerate(work[number]):
                x = 100 * number + 10 * turn + np.arange(rows)
                assert np.array_equal(client.run(network, x=x), [2 * x, -x])

    with ThreadPoolExecutor(len(work)) as pool:
        list(pool.map(call, range(len(work))))
    scheduler.close()


@pytest.mark.parametrize(
    ("lags", "room"),
    [([], True), ([0] * 6, False), ([9], True), ([9, 9], False), ([9, 9, 0, 0, 0], True)],
)
def test_room_for_a_call(lags, room):
    assert has_room(lags, max_calls=6, limits=LagLimits()) == room


def test_a_server_that_may_lag_longer_scores_an_old_window_and_takes_more_calls():
    runner = Doubler(max_batch=1)
    runner.may_finish.set()
    with closing(Scheduler(runner, lanes=1, max_lag=600)) as scheduler, scheduler.call() as client:
        client.media_arrival = time.monotonic() - 5
        assert client.run("scorer", x=np.ones(1))[0] == 2
        client.media_arrival = time.monotonic() - 301
        with pytest.raises(Skipped):
            client.run("scorer", x=np.ones(1))
    assert has_room([9, 9], max_calls=6, limits=scheduler.lag_limits)
