"""The networks alone, on any device. It needs no video, socket or database."""

import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch

from cli.bench.figures import Figure, milliseconds, p95_milliseconds
from cli.bench.networks import Networks, prepare
from common.errors import MienError
from detector.networks.adapter import torch_device
from detector.networks.diffusion import Scorer, residuals
from detector.runners import self_check
from detector.runners.base import CpuRunner, DeviceRunner
from detector.runners.choice import TITLES, open_device
from detector.runners.devices import Device, DeviceChoice
from detector.runners.gpu import MOST_CALLS, max_batch_for
from detector.runners.model_store import ModelStore
from detector.runners.pytorch import open_torch
from detector.runtime import Inputs, Skipped
from detector.units import FPS, WINDOW_SECONDS, Array
from detector.weights.checkpoint import SIZES
from server.capacity import MAX_LAG_SECONDS, lanes
from server.inference.scheduler import Scheduler

CPU_LOAD = 0.7  # of the cores, going by the networks' own times: the rest is for taking turns
CALL_SECONDS = 8
RUNS_A_SECOND: dict[str, int] = {
    "face_mesh": FPS,
    "face_detector": 2,
    "mouth_encoder": 1,
    "audio_encoder": 1,
    "scorer": 1,
}


@dataclass(frozen=True)
class Engine:
    title: str
    device: Device
    runner: DeviceRunner


def measure(store: ModelStore, choice: DeviceChoice, calls: Sequence[int]) -> Iterator[Figure]:
    torch.set_num_threads(1)
    for size in SIZES:
        networks = prepare(store, size)
        engines, failures = _open_engines(networks, choice)
        yield from failures
        if networks.untrained:
            untrained = ", ".join(networks.untrained)
            yield Figure(f"Size {size}", None, note=f"timed with untrained weights: {untrained}")
        for engine in engines:
            yield from _measure_engine(engine, networks, size, calls)


def _open_engines(networks: Networks, choice: DeviceChoice) -> tuple[list[Engine], list[Figure]]:
    """Opens onnxruntime, and on a GPU torch as well. Either may be missing there, but not both."""
    engines = []
    failures = []
    has_cuda = choice != "cpu" and torch.cuda.is_available()
    try:
        chosen = open_device(choice, networks.graphs, networks.sizes, MOST_CALLS)
        title = f"onnxruntime on {TITLES[chosen.device]}"
        engines.append(Engine(title, chosen.device, chosen.runner))
    except MienError as error:
        if not has_cuda:
            raise
        failures.append(Figure("onnxruntime", None, note=error.message))
    if has_cuda:
        batches = max_batch_for(MOST_CALLS)
        eager = open_torch(networks.modules, networks.sizes, torch_device(choice), batches)
        self_check.check(eager, CpuRunner(networks.graphs), networks.sizes)
        engines.append(Engine("torch on CUDA", "cuda", eager))
    return engines, failures


def _measure_engine(
    engine: Engine, networks: Networks, size: str, calls: Sequence[int]
) -> Iterator[Figure]:
    runner = engine.runner
    one = self_check.fixed_inputs(networks.sizes, rows=1)
    alone = {name: milliseconds(partial(runner.run, name, **one[name])) for name in networks.graphs}
    if size == "small":
        for network in [name for name in alone if name != "scorer"]:
            yield Figure(f"{network}, {engine.title}", alone[network], "ms")

    on_gpu = engine.device != "cpu" and torch.cuda.is_available()
    scorer = networks.modules["scorer"]
    device = torch.device("cuda" if on_gpu else "cpu")
    assert isinstance(scorer, Scorer)
    plain = milliseconds(partial(plain_loop, scorer.to(device), one["scorer"]))
    beside = f"plain torch loop ({device}): {plain:.1f} ms, {plain / alone['scorer']:.1f}× as long"
    yield Figure(f"Scoring a window, {size}, {engine.title}", alone["scorer"], "ms", beside)

    window = {
        network: {
            name: x.repeat(1 if network == "scorer" else runs * WINDOW_SECONDS, 0)
            for name, x in one[network].items()
        }
        for network, runs in RUNS_A_SECOND.items()
    }
    whole = milliseconds(lambda: [runner.run(network, **x) for network, x in window.items()])
    yield Figure("… with all 8 s of its tracking and encoding", whole, "ms", "frames in batches")

    if size == "small":
        for count in calls or [_likely_calls(engine.device, alone)]:
            yield _simulate_calls(engine, one, count)


def _simulate_calls(engine: Engine, inputs: Mapping[str, Inputs], calls: int) -> Figure:
    """Asks of the scheduler, in real time, what that many talking callers would."""
    scheduler = Scheduler(engine.runner, lanes(engine.device))
    start = time.monotonic()

    def call(began: float) -> list[float]:
        """The delay of each window that was scored."""
        delays = []
        with scheduler.call() as client:
            for frame in range(1, CALL_SECONDS * FPS + 1):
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
    name = f"Inference of {calls} calls at once: a window's delay, p95"
    note = f"{len(delays)} of {calls * CALL_SECONDS} windows scored"
    return Figure(name, p95_milliseconds(delays), "ms", note)


def _likely_calls(device: Device, alone: dict[str, float]) -> int:
    seconds = sum(runs * alone[network] for network, runs in RUNS_A_SECOND.items()) / 1000
    return max(1, int(CPU_LOAD * lanes(device) / seconds)) if device == "cpu" else MOST_CALLS


@torch.inference_mode()
def plain_loop(scorer: Scorer, inputs: dict[str, Array]) -> list[float]:
    """The scorer's samples and passes, as a paper's code runs them: one at a time, in float32."""
    expression, sound, valid, adapter = (
        torch.as_tensor(x, device=scorer.noise.device) for x in inputs.values()
    )
    passes = [
        residuals(scorer.network, timestep[None], noise, identity, expression, heard, valid)
        for signed in scorer.noise
        for timestep, noise in zip(scorer.timesteps, signed, strict=True)
        for heard, identity in scorer.conditions(sound, adapter)
    ]
    return torch.cat(passes).square().mean((1, 2)).tolist()
