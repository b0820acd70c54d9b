"""The examinations of `mien doctor`. Each describes a part, or raises what is wrong with it."""

import platform
from collections.abc import Callable
from importlib import metadata

from cli.doctor import network
from common.errors import MienError
from detector.models import Models
from detector.networks.catalogue import BY_NAME
from detector.runners.devices import installed_runtime
from server.auth.keyring import Keyring
from server.services import Services
from server.settings import Settings, load_settings, open_models


def examinations() -> dict[str, Callable[[], str]]:
    settings = load_settings()
    models = open_models(settings)
    return {
        "mien": lambda: f"{metadata.version('mien')} on Python {platform.python_version()}",
        "Runtime": installed_runtime,
        "Device": lambda: _device(models),
        "Checkpoint": lambda: f"{models.weights.id}, {models.weights.path}",
        "Basis": lambda: _basis(models),
        "Calibration": lambda: _calibration(models),
        "Models": lambda: _models(models),
        "Face match": lambda: _face_match(models),
        "Profiles": lambda: _profiles(Services(settings, models)),
        "Checks off": lambda: ", ".join(sorted(models.settings.checks_off)) or "none",
        "Pool": lambda: _pool(settings, models),
        **network.examinations(settings),
    }


def _device(models: Models) -> str:
    if models.store.missing():
        return f"MIEN_DEVICE={models.settings.device}; it is tried once the models are there"
    return models.device.why


def _basis(models: Models) -> str:
    flame_id = models.checkpoint.flame_id
    return f"FLAME {flame_id}, {models.settings.flame}" if flame_id else "learned by mien"


def _calibration(models: Models) -> str:
    models.own_calibration()  # refuses a foreign one
    share = models.calibration_file.false_alarms
    return f"for {100 * share:g}% of false alarms, {models.settings.calibration}"


def _models(models: Models) -> str:
    if missing := models.store.missing():
        raise MienError("no_models", f"Missing: {', '.join(missing)}. Run `mien models fetch`.")
    models.warm_up()
    return f"all load and run, from {models.store.folder}"


def _face_match(models: Models) -> str:
    if models.store.has_recogniser:
        return "installed. A profile that was enrolled without it needs a new clip to use it"
    return f"not installed. {BY_NAME['face_encoder'].if_missing}"


def _profiles(services: Services) -> str:
    ready = [profile for profile in services.profiles.all() if profile.status == "ready"]
    checkpoint = services.models.checkpoint
    waiting = sum(services.profiles.reference(x.id, checkpoint.id) is None for x in ready)
    refits = f", of which `mien serve` will refit {waiting} to this checkpoint" if waiting else ""
    return f"{len(ready)} ready{refits}; data folder {services.settings.home}"


def _pool(settings: Settings, models: Models) -> str:
    from server.inference.pool.client import link_to_pool

    if not settings.pool_url:
        return "none: this process scores its own calls"
    return link_to_pool(settings, Keyring(settings).pool_key, models.store).probe()
