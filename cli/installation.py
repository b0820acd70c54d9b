"""Opens an installation for a command: the operator's real one, or a throw-away one.

Each function imports what it needs, so that `mien --help` starts quickly.
"""

import getpass
import os
from pathlib import Path
from typing import TYPE_CHECKING

from common.errors import MienError

if TYPE_CHECKING:
    from detector.models import Models
    from server.services import Services
    from server.settings import Settings

# A throw-away installation takes only these. All else, such as a database, keeps its default.
BORROWED = ("models", "checkpoint", "calibration", "flame", "device", "max_lag_seconds")


def open_services(settings: "Settings | None" = None) -> "Services":
    from server.services import Services

    return Services(settings)


def load_models() -> "Models":
    """The models alone, for a command that needs no database."""
    from server.settings import load_settings, open_models

    return open_models(load_settings())


def actor() -> str:
    """Who runs the command, as the audit log names them."""
    try:
        return f"{getpass.getuser()} (command line)"
    except (KeyError, OSError):  # a container's user may have no name
        return "command line"


def settings_with_secret(whose: str, remedy: str = "", **flags: object) -> "Settings":
    """The settings, for a command to which a secret that is made up now would be of no use."""
    from server.settings import load_settings

    settings = load_settings(**flags)
    if not settings.has_secret:
        raise MienError(
            "no_secret",
            f"This needs the secret of {whose}. Set MIEN_SECRET_KEY, or put the secret.key in "
            f"{settings.home}.{remedy}",
        )
    return settings


def scratch_settings(home: Path, api_key: str) -> "Settings":
    """The settings of a throw-away installation, which touches nothing of the real one."""
    from pydantic import SecretStr

    from server.settings import Settings, load_settings

    borrowed = load_settings().model_dump(include=set(BORROWED))
    return Settings.model_construct(home=home, api_key=SecretStr(api_key), port=0, **borrowed)


def scratch_environment(home: Path, api_key: str) -> dict[str, str]:
    """The same settings as variables, for a child process."""
    return {
        name: value
        for name, value in os.environ.items()
        if not name.upper().startswith("MIEN_") or name[5:].lower() in BORROWED
    } | {"MIEN_HOME": str(home), "MIEN_API_KEY": api_key}
