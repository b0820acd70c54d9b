"""Asks of the scheduler, in real time, what a number of talking callers would."""

import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from cli.bench.figures import Figure, p95_milliseconds
from detector.runners.base import DeviceRunner
from detector.runtime import Skipped
from detector.units import FPS, Array
from server.inference.capacity import MAX_LAG_SECONDS
from server.inference.scheduler import Scheduler

SECONDS = 8
RUNS_A_SECOND: dict[str, int] = {
    "face_mesh": FPS,
    "face_detector": 2,
    "mouth_encoder": 1,
    "audio_encoder": 1,
    "scorer": 1,
}


def hold_calls(
    runner: DeviceRunner, lanes: int, inputs: Mapping[str, Mapping[str, Array]], calls: int
) -> Figure:
    scheduler, start = Scheduler(runner, lanes), time.monotonic()

    def call(began: float) -> list[float]:
        """The delay of each window that was scored."""
        delays = []
        with scheduler.call() as client:
            for frame in range(1, SECONDS * FPS + 1):
                client.media_arrival = began + frame / FPS
                lag = time.monotonic() - client.media_arrival
                if lag > MAX_LAG_SECONDS:  # a call drops such a picture too
                    continue
                time.sleep(max(0.0, -lag))
                try:
                    for network, runs in RUNS_A_SECOND.items():
                        if frame * runs % FPS < runs:
                            client.run(network, **inputs[network])
                except Skipped:
                    continue
                if frame % FPS == 0:
                    delays.append(time.monotonic() - client.media_arrival)
        return delays

    with ThreadPoolExecutor(calls) as pool:
        starts = start + np.arange(calls) / calls  # callers' seconds end at different moments
        delays = [delay for own in pool.map(call, starts.tolist()) for delay in own]
    scheduler.close()
    return Figure(
        f"Inference of {calls} calls at once: a window's delay, p95",
        p95_milliseconds(delays),
        "ms",
        f"{len(delays)} of {calls * SECONDS} windows scored",
    )
