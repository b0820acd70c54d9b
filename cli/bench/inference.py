"""The networks alone, on any device. It needs no video, socket or database."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import torch

from cli.bench.figures import Figure, milliseconds
from cli.bench.load import RUNS_A_SECOND, hold_calls
from cli.bench.networks import Networks, prepare
from common.errors import MienError
from detector.networks.diffusion import Scorer, residuals
from detector.networks.fitting import torch_device
from detector.runners import self_check
from detector.runners.base import DeviceRunner
from detector.runners.choice import TITLES, open_device
from detector.runners.cpu import CpuRunner
from detector.runners.devices import Device, DeviceChoice
from detector.runners.gpu import MOST_CALLS, max_batch_for
from detector.runners.model_store import ModelStore
from detector.runners.pytorch import open_torch
from detector.units import WINDOW_SECONDS, Array
from detector.weights.checkpoint import SIZES
from server.inference.capacity import lanes

CPU_LOAD = 0.7  # of the cores, going by the networks' own times: the rest is for taking turns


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
    """onnxruntime, and on a GPU torch as well. Either may be missing there, but not both."""
    engines, failures = [], []
    has_cuda = choice != "cpu" and torch.cuda.is_available()
    try:
        chosen = open_device(choice, networks.graphs, networks.sizes, MOST_CALLS)
        engines.append(
            Engine(f"onnxruntime on {TITLES[chosen.device]}", chosen.device, chosen.runner)
        )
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
    runner, every = engine.runner, self_check.fixed_inputs(networks.sizes, rows=1)
    one = {network: every[network] for network in networks.graphs}
    alone = {name: milliseconds(partial(runner.run, name, **x)) for name, x in one.items()}
    if size == "small":
        for network in [name for name in alone if name != "scorer"]:
            yield Figure(f"{network}, {engine.title}", alone[network], "ms")

    on_gpu = engine.device != "cpu" and torch.cuda.is_available()
    scorer, device = networks.modules["scorer"], torch.device("cuda" if on_gpu else "cpu")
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
            yield hold_calls(runner, lanes(engine.device), one, count)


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
