"""The one build of onnxruntime that must be present."""

import os
from importlib import metadata
from typing import Any

from common.errors import MienError

GPU_BUILD = "onnxruntime-gpu"

_BUILDS = ("onnxruntime", GPU_BUILD)
_INSTALL = 'install mien with one extra: `pip install ".[cpu]"` or `".[gpu]"` in its checkout'


def installed_runtime() -> str:
    """Its name and version."""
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
