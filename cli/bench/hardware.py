"""The machine that the figures are from."""

import platform
import re
from pathlib import Path

import psutil
import torch

from detector.runners.devices import Unavailable, cores, installed_runtime
from detector.runners.nvidia import gpu_name


def describe_hardware() -> dict[str, str]:
    try:
        gpu = gpu_name()
    except Unavailable as error:
        gpu = f"none: {error}"
    memory = psutil.virtual_memory().total / 2**30
    return {
        "CPU": f"{_processor()}, {cores()} cores, {memory:.0f} GiB",
        "GPU": gpu,
        "Software": f"{platform.system()}, Python {platform.python_version()}, "
        f"{installed_runtime()}, torch {torch.__version__}",
    }


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return named[1] if named else platform.machine()
