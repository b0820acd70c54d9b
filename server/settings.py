"""Settings, from `MIEN_*` variables."""

import logging
import os
import re
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import quote

from pydantic import (
    DirectoryPath,
    Field,
    FilePath,
    HttpUrl,
    SecretStr,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_settings import NoDecode, SettingsConfigDict

from common.errors import MienError
from detector.calibration.file import SHIPPED_CALIBRATION
from detector.checks.catalogue import CHECK_NAMES
from detector.models import Models, ModelSettings
from detector.runners.devices import DeviceChoice
from detector.weights.checkpoint import SHIPPED
from server.capacity import MAX_LAG_SECONDS, usual_max_calls
from server.network_settings import NetworkSettings, Words, is_loopback

_BASE64 = "[A-Za-z0-9+/]"
_WEBHOOK_SECRET = f"whsec_({_BASE64}{{4}}){{8,}}({_BASE64}{{2}}==|{_BASE64}{{3}}=)?"

PREFIX = "MIEN_"
_OF_OTHER_PROGRAMS = ("MIEN_CORPUS", "MIEN_URL")  # the tests, and the overlay's example
# Kubernetes describes each service in variables that begin with its name, which may be mien.
_SERVICE_LINK_NAME = re.compile(r"_SERVICE_(HOST|PORT)|_PORT_\d+_(TCP|UDP|SCTP)")
_SERVICE_LINK_VALUE = re.compile(r"(tcp|udp|sctp)://")

log = logging.getLogger(__name__)


class Settings(NetworkSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True)

    home: Path = Path("~/.local/share/mien")
    models: Path = Path("~/.cache/mien/models")
    checkpoint: Path = SHIPPED
    calibration: Path = SHIPPED_CALIBRATION
    flame: Path | None = None
    database_url: SecretStr | None = None
    evidence_url: str | None = None
    api_key: SecretStr | None = Field(None, min_length=16)
    secret_key: SecretStr | None = Field(None, min_length=32)
    new_secret_key: SecretStr | None = Field(None, min_length=32)
    oidc_issuer: str | None = None
    oidc_client_id: str | None = Field(None, validate_default=True)
    oidc_client_secret: SecretStr | None = None
    oidc_scopes: Words = ("profile", "email")
    oidc_name_claim: str = "email"
    oidc_role_claim: str = "roles"
    oidc_admins: Words = ("mien-admin",)
    oidc_agents: Words = ("mien-agent",)
    oidc_reviewers: Words = ("mien-reviewer",)
    languages: DirectoryPath | None = None
    brand_name: str | None = Field(None, max_length=60)
    brand_logo: FilePath | None = None
    brand_colour: str | None = Field(None, pattern="^#[0-9A-Fa-f]{6}$")
    privacy_url: HttpUrl | None = None
    consent_addition: str | None = Field(None, max_length=2000)
    find_duplicates: bool = True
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
    log_level: Literal["info", "debug"] = "info"
    checks_off: Annotated[frozenset[str], NoDecode] = frozenset()

    @model_validator(mode="before")
    @classmethod
    def _as_meant(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Drops the whitespace around values, such as the CR of a file that Windows wrote."""
        meant = {}
        for name, value in given.items():
            if not isinstance(value, str):
                meant[name] = value
            elif value.strip() and not (name == "port" and _SERVICE_LINK_VALUE.match(value)):
                meant[name] = value if _needs_its_whitespace(name, value) else value.strip()
        return meant

    @field_validator("api_key")
    @classmethod
    def _fits_a_header(cls, key: SecretStr | None) -> SecretStr | None:
        if key and not re.fullmatch("[ -~]+", key.get_secret_value()):
            raise ValueError("a request can send only printable ASCII characters as its key")
        return key

    @field_validator("evidence_url")
    @classmethod
    def _folder_or_bucket(cls, url: str | None) -> str | None:
        if url and not url.startswith(("file:///", "s3://")):
            raise ValueError("it must be like file:///srv/evidence or s3://BUCKET/PREFIX")
        return url

    @field_validator("oidc_issuer")
    @classmethod
    def _protected_issuer(cls, issuer: str | None) -> str | None:
        if issuer and (url := HttpUrl(issuer)).scheme != "https" and not is_loopback(url.host):
            raise ValueError("it must begin with https://, or anyone on the way could sign in")
        return issuer

    @field_validator("oidc_client_id")
    @classmethod
    def _given_with_issuer(cls, client_id: str | None, info: ValidationInfo) -> str | None:
        if info.data.get("oidc_issuer") and not client_id:
            raise ValueError("MIEN_OIDC_ISSUER needs it: the id that the provider gave mien")
        return client_id

    @field_validator("oidc_scopes", "oidc_admins", "oidc_agents", "oidc_reviewers", mode="before")
    @classmethod
    def _split_at_commas(cls, names: object) -> object:
        """A group's name may have spaces."""
        return [x.strip() for x in names.split(",")] if isinstance(names, str) else names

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
    def database_address(self) -> str:
        if self.database_url:
            return self.database_url.get_secret_value()
        return f"sqlite:///{quote(str(self.database_file))}"

    @property
    def evidence_address(self) -> str:
        return self.evidence_url or (self.home / "evidence").as_uri()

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

    @property
    def uploaded_recordings(self) -> Path:
        return self.home / "uploaded-recordings"

    def prepare_home(self) -> None:
        """Makes the data folder, for its owner's eyes only."""
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)


def load_settings(**flags: object) -> Settings:
    """Flags that were given take precedence over variables."""
    for name, value in os.environ.items():
        if _is_unknown(name, value):
            _warn_of_unknown(name)
    try:
        given = {name: value for name, value in flags.items() if value is not None}
        return Settings(**given)  # type: ignore[arg-type]
    except ValidationError as error:
        faults = (
            f"{_variable(str(fault['loc'][0]))}: {fault['msg']}".replace("Value error, ", "", 1)
            for fault in error.errors()
        )
        raise MienError("invalid_setting", "; ".join(faults)) from error


def open_models(settings: Settings, calls_at_once: int = 1) -> Models:
    """The models that the settings name, for so many calls at a time. It needs no database."""
    return Models(ModelSettings.model_validate(settings), calls_at_once)


def _variable(field: str) -> str:
    return PREFIX + field.upper()


def _needs_its_whitespace(field: str, value: str) -> bool:
    """Where dropping it would shut an installation out of its data."""
    if field == "home":
        return os.path.isdir(os.path.expanduser(value))  # noqa: PTH111, PTH112  (never raise)
    return field == "secret_key"  # it counts towards the length, and the keyring drops it


def _is_unknown(name: str, value: str) -> bool:
    name = name.upper()
    known = (*map(_variable, Settings.model_fields), *_OF_OTHER_PROGRAMS)
    is_service_link = _SERVICE_LINK_NAME.search(name) or (
        name.endswith("_PORT") and _SERVICE_LINK_VALUE.match(value)
    )
    return name.startswith(PREFIX) and name not in known and not is_service_link


@cache
def _warn_of_unknown(name: str) -> None:
    """Once, and without the value, which may be a secret. Another program may need the variable."""
    nearest = get_close_matches(name[len(PREFIX) :].lower(), Settings.model_fields, n=1, cutoff=0)
    log.warning(
        "%r is not a setting of mien, and is ignored. The nearest is %s.",
        name,
        _variable(nearest[0]),
    )
