"""Chooses the device: the one that was named, or the fastest that works."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from common.errors import MienError
from detector.networks.catalogue import BY_NAME
from detector.runners import nvidia, self_check
from detector.runners.base import CpuRunner, DeviceRunner, Graphs, for_cpu
from detector.runners.devices import DEVICES, Device, DeviceChoice
from detector.weights.checkpoint import Sizes

TITLES: dict[Device, str] = {"tensorrt": "TensorRT", "cuda": "CUDA", "cpu": "the CPU"}


@dataclass(frozen=True)
class Chosen:
    device: Device
    runner: DeviceRunner
    why: str  # in a sentence or two, for the operator


def open_device(choice: DeviceChoice, graphs: Graphs, sizes: Sizes, calls: int = 1) -> Chosen:
    """Opens the graphs for `calls` calls at once. A GPU must first pass the self-check."""

    def checked(open_gpu: Callable[[Graphs, nvidia.Blanks, int], DeviceRunner]) -> DeviceRunner:
        blanks = {name: BY_NAME[name].blank_inputs(sizes) for name in graphs}
        runner = open_gpu(graphs, blanks, calls)
        self_check.check(runner, CpuRunner(graphs), sizes)
        return runner

    return choose(
        choice,
        {
            "tensorrt": partial(checked, nvidia.open_tensorrt),
            "cuda": partial(checked, nvidia.open_cuda),
            "cpu": lambda: CpuRunner({name: for_cpu(name, x) for name, x in graphs.items()}),
        },
    )


def choose(choice: DeviceChoice, openers: Mapping[Device, Callable[[], DeviceRunner]]) -> Chosen:
    passed_over: dict[str, list[str]] = {}  # by cause
    for device in DEVICES if choice == "auto" else (choice,):
        try:
            runner = openers[device]()
        except MienError:
            raise
        except Exception as error:  # onnxruntime's errors share no type
            passed_over.setdefault(_gist(error), []).append(TITLES[device])
            continue
        named = "" if choice == "auto" else ", as MIEN_DEVICE says"
        return Chosen(device, runner, f"Running on {TITLES[device]}{named}.{_causes(passed_over)}")
    raise MienError(
        "device_unavailable",
        f"The device is set to {choice}.{_causes(passed_over)} "
        + ("Try `mien models fetch`." if device == "cpu" else "Put that right, or choose auto."),
    )


def _gist(error: Exception) -> str:
    """The message, without the C++ signatures and places that onnxruntime wraps it in."""
    gist = " ".join(str(error).split()).rpartition("= void] ")[2].partition(" ; GPU=")[0]
    return gist.rstrip(".")


def _causes(passed_over: Mapping[str, list[str]]) -> str:
    return "".join(f" Cannot use {' or '.join(own)}: {why}." for why, own in passed_over.items())
