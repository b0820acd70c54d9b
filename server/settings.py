"""Settings, from `MIEN_*` variables."""

import os
import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, HttpUrl, SecretStr, ValidationError, field_validator
from pydantic_settings import NoDecode, SettingsConfigDict

from detector.calibration_file import SHIPPED_CALIBRATION
from detector.checkpoint import SHIPPED
from detector.checks.fusion import CHECK_NAMES
from detector.devices import DeviceChoice
from detector.errors import MienError
from server.capacity import MAX_LAG_SECONDS, usual_max_calls
from server.network_settings import NetworkSettings

_BASE64 = "[A-Za-z0-9+/]"
_WEBHOOK_SECRET = f"whsec_({_BASE64}{{4}}){{8,}}({_BASE64}{{2}}==|{_BASE64}{{3}}=)?"


class Settings(NetworkSettings):
    model_config = SettingsConfigDict(env_prefix="MIEN_", env_ignore_empty=True)

    home: Path = Path("~/.local/share/mien")
    models: Path = Path("~/.cache/mien/models")
    checkpoint: Path = SHIPPED
    calibration: Path = SHIPPED_CALIBRATION
    flame: Path | None = None
    database_url: SecretStr | None = None
    api_key: SecretStr | None = Field(None, min_length=16)
    secret_key: SecretStr | None = Field(None, min_length=32)
    webhook_url: HttpUrl | None = None
    webhook_secret: SecretStr | None = None
    keep_sessions_days: float = Field(365, gt=0, le=36_500)
    keep_profiles_days: float = Field(1095, gt=0, le=36_500)
    device: DeviceChoice = "auto"
    max_calls: int | None = Field(None, ge=1)
    max_lag_seconds: float = Field(MAX_LAG_SECONDS, ge=1, le=120)
    pool_url: HttpUrl | None = None
    requests_per_minute: int = Field(6000, ge=1)
    drain_seconds: float = Field(25, ge=0, le=7200)
    log_format: Literal["text", "json"] = "text"
    checks_off: Annotated[frozenset[str], NoDecode] = frozenset()

    @field_validator("home", "models", "checkpoint", "calibration", "flame")
    @classmethod
    def _absolute(cls, path: Path | None) -> Path | None:
        return path and Path(os.path.expanduser(path)).absolute()  # noqa: PTH111  (never raises)

    @field_validator("checks_off", mode="before")
    @classmethod
    def _known_checks(cls, names: str | frozenset[str]) -> frozenset[str]:
        if isinstance(names, str):
            names = frozenset(names.replace(",", " ").split())
        if unknown := names.difference(CHECK_NAMES):
            raise ValueError(f"{', '.join(unknown)} is not among {', '.join(CHECK_NAMES)}")
        return names

    @field_validator("webhook_secret")
    @classmethod
    def _standard_secret(cls, secret: SecretStr | None) -> SecretStr | None:
        if secret and not re.fullmatch(_WEBHOOK_SECRET, secret.get_secret_value()):
            raise ValueError("it must be whsec_ and 24 or more random bytes in base64")
        return secret

    @property
    def secret_file(self) -> Path:
        return self.home / "secret.key"

    @property
    def first_key_file(self) -> Path:
        return self.home / "api.key"

    @property
    def database_file(self) -> Path:
        return self.home / "mien.db"

    @property
    def has_secret(self) -> bool:
        """Without one, the next use makes one up."""
        return bool(self.secret_key) or self.secret_file.exists()

    @property
    def calls_at_once(self) -> int:
        return self.max_calls or usual_max_calls()

    @property
    def uploads(self) -> Path:
        return self.home / "uploads"

    def prepare_home(self) -> None:
        """Makes the data folder, for its owner's eyes only."""
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)

    def prepare_database_url(self) -> str:
        from sqlalchemy import URL  # training and benchmarks run where it is not installed

        self.prepare_home()
        if self.database_url:
            return self.database_url.get_secret_value()
        self.database_file.touch(mode=0o600)
        return URL.create("sqlite", database=str(self.database_file)).render_as_string()


def load_settings(**flags: object) -> Settings:
    """Flags that were given take precedence over variables."""
    try:
        given = {name: value for name, value in flags.items() if value is not None}
        return Settings(**given)  # type: ignore[arg-type]
    except ValidationError as error:
        faults = (
            f"MIEN_{str(fault['loc'][0]).upper()}: {fault['msg']}" for fault in error.errors()
        )
        raise MienError("invalid_setting", "; ".join(faults)) from error
