"""The examinations of `mien doctor`. Each describes a part, or raises what is wrong with it."""

import platform
from collections.abc import Callable
from importlib import metadata

from cli.doctor import network
from common.errors import MienError
from detector.networks.catalogue import BY_NAME
from detector.runners.devices import installed_runtime
from server.workspace import Workspace


def examinations() -> dict[str, Callable[[], str]]:
    workspace = Workspace()
    return {
        "mien": lambda: f"{metadata.version('mien')} on Python {platform.python_version()}",
        "Runtime": installed_runtime,
        "Device": lambda: _device(workspace),
        "Checkpoint": lambda: f"{workspace.weights.id}, {workspace.weights.path}",
        "Basis": lambda: _basis(workspace),
        "Calibration": lambda: _calibration(workspace),
        "Models": lambda: _models(workspace),
        "Face match": lambda: _face_match(workspace),
        "Profiles": lambda: _profiles(workspace),
        "Checks off": lambda: ", ".join(sorted(workspace.settings.checks_off)) or "none",
        "Pool": lambda: _pool(workspace),
        **network.examinations(workspace.settings),
    }


def _device(workspace: Workspace) -> str:
    if workspace.models.missing():
        return f"MIEN_DEVICE={workspace.settings.device}; it is tried once the models are there"
    return workspace.device.why


def _basis(workspace: Workspace) -> str:
    flame_id = workspace.checkpoint.flame_id
    return f"FLAME {flame_id}, {workspace.settings.flame}" if flame_id else "learned by mien"


def _calibration(workspace: Workspace) -> str:
    path, file = workspace.settings.calibration, workspace.calibration_file
    if file.checkpoint != workspace.weights.id:
        raise MienError(
            "bad_calibration",
            f"{path} was fitted with another checkpoint, so its error rates do not hold. Run "
            "`mien evaluate --refit FILE`, and set MIEN_CALIBRATION.",
        )
    return f"for {100 * file.false_alarms:g}% of false alarms, {path}"


def _models(workspace: Workspace) -> str:
    if missing := workspace.models.missing():
        raise MienError("no_models", f"Missing: {', '.join(missing)}. Run `mien models fetch`.")
    workspace.warm_up()
    return f"all load and run, from {workspace.models.folder}"


def _face_match(workspace: Workspace) -> str:
    if workspace.models.has_recogniser:
        return "installed. A profile that was enrolled without it needs a new clip to use it"
    return f"not installed. {BY_NAME['face_encoder'].if_missing}"


def _profiles(workspace: Workspace) -> str:
    ready = [profile for profile in workspace.profiles.all() if profile.status == "ready"]
    waiting = sum(workspace.profiles.reference(x.id, workspace.checkpoint) is None for x in ready)
    refits = f", of which `mien serve` will refit {waiting} to this checkpoint" if waiting else ""
    return f"{len(ready)} ready{refits}; data folder {workspace.settings.home}"


def _pool(workspace: Workspace) -> str:
    from server.inference.pool.client import link_to_pool

    if not workspace.settings.pool_url:
        return "none: this process scores its own calls"
    return link_to_pool(workspace).probe()
