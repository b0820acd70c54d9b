"""Settings for a throw-away installation, which must touch nothing of the operator's real one."""

import os
from pathlib import Path

from pydantic import SecretStr

from server.settings import Settings, load_settings

# All else, such as a database, a webhook or a public address, stays at its default.
BORROWED = ("models", "checkpoint", "calibration", "flame", "device", "max_lag_seconds")


def scratch_settings(home: Path, api_key: str) -> Settings:
    real = load_settings()
    borrowed = {name: getattr(real, name) for name in BORROWED}
    return Settings.model_construct(home=home, api_key=SecretStr(api_key), port=0, **borrowed)


def scratch_environment(home: Path, api_key: str) -> dict[str, str]:
    """The same for a child process."""
    return {
        name: value
        for name, value in os.environ.items()
        if not name.upper().startswith("MIEN_") or name[5:].lower() in BORROWED
    } | {"MIEN_HOME": str(home), "MIEN_API_KEY": api_key}
