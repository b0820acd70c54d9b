"""Where the networks can run."""

import os
from typing import Literal, TypeAlias, get_args

Device: TypeAlias = Literal["tensorrt", "cuda", "cpu"]  # the fastest first
DeviceChoice: TypeAlias = Literal["auto", Device]

DEVICES: tuple[Device, ...] = get_args(Device)


class Unavailable(Exception):
    """Why a device cannot run the networks."""


def cores() -> int:
    """Those that this process may use, where the system tells."""
    allowed = getattr(os, "sched_getaffinity", None)
    return len(allowed(0)) if allowed else os.cpu_count() or 1
