"""The devices that the networks can run on, and the build of onnxruntime that runs them."""

import os
from importlib import metadata
from typing import Any, Literal, TypeAlias, get_args

from common.errors import MienError

Device: TypeAlias = Literal["tensorrt", "cuda", "cpu"]  # the fastest first
DeviceChoice: TypeAlias = Literal["auto", Device]

DEVICES: tuple[Device, ...] = get_args(Device)
GPU_BUILD = "onnxruntime-gpu"

_BUILDS = ("onnxruntime", GPU_BUILD)
_INSTALL = 'install mien with one extra: `pip install ".[cpu]"` or `".[gpu]"` in its checkout'


class Unavailable(Exception):
    """Why a device cannot run the networks."""


def cores() -> int:
    """The number of cores that this process may use, where the system tells."""
    allowed = getattr(os, "sched_getaffinity", None)
    return len(allowed(0)) if allowed else os.cpu_count() or 1


def installed_runtime() -> str:
    """The name and version of onnxruntime's build. Raises unless there is exactly one."""
    found = {
        f"{build} {distribution.version}"
        for build in _BUILDS
        for distribution in metadata.distributions(name=build)
    }
    if not found:
        raise MienError("no_runtime", f"onnxruntime is missing. To get it, {_INSTALL}.")
    if len(found) > 1:
        raise MienError(
            "two_runtimes",
            "onnxruntime and onnxruntime-gpu are both installed, and overwrite each other. "
            f"Run `pip uninstall {' '.join(_BUILDS)}`, then {_INSTALL}.",
        )
    return found.pop()


def import_onnxruntime() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, on import
    import onnxruntime

    return onnxruntime
