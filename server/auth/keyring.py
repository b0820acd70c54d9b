"""The installation's one secret, and the keys that come from it."""

import base64
import hashlib
import secrets
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from filelock import FileLock

from common.errors import MienError
from common.files import sync
from server.settings import Settings
from storage.encryption import KEY_BYTES
from storage.engines import is_sqlite
from storage.rekeying import is_key_of


class Keyring:
    """The keys of the installation's secret, or of the one that is given."""

    def __init__(self, settings: Settings, secret: str | None = None) -> None:
        if secret is None:
            given = settings.secret_key
            secret = given.get_secret_value() if given else SecretFile(settings).read()
        self._secret = secret.strip().encode()
        self.database_key = self._derive("database", KEY_BYTES)
        self.pool_key = self._derive("pool", KEY_BYTES)
        self.signing_key = Ed25519PrivateKey.from_private_bytes(self._derive("reports", 32))
        self.webhook_secret = f"whsec_{base64.b64encode(self._derive('webhooks', 32)).decode()}"
        if settings.webhook_secret:
            self.webhook_secret = settings.webhook_secret.get_secret_value()

    def _derive(self, purpose: str, length: int) -> bytes:
        return HKDF(SHA256(), length, None, f"mien {purpose}".encode()).derive(self._secret)


def new_secret() -> str:
    return secrets.token_urlsafe(32)


class SecretFile:
    """The secret in MIEN_HOME. During a rotation, the next one lies beside it."""

    def __init__(self, settings: Settings) -> None:
        settings.prepare_home()
        self._settings = settings
        self._path = settings.secret_file
        self._next = self._path.with_name(f"{self._path.name}.next")
        self.lock = FileLock(self._path.with_suffix(".lock"))

    def read(self) -> str:
        """Makes one up, but only for a new installation."""
        with self.lock:
            self.settle()
            if not (self._path.exists() and self._path.stat().st_size):
                self._require_new_installation()
                _write(self._path, new_secret())
            return self._path.read_text()

    def propose(self, secret: str) -> Path:
        """Stores the next secret before anything is encrypted with it. Gives the old one's copy."""
        with self._path.open("r+") as file:  # one that cannot be written must fail now
            _write(copy := self._copy_path(), file.read())
        _write(self._next, secret)
        return copy

    def settle(self) -> None:
        """Ends a rotation, wherever it stopped: the secret that opens the database is kept."""
        if not self._next.exists():
            return
        if self._opens_the_database(self._next):
            _write(self._path, self._next.read_text())
            self._next.unlink()
        elif self._opens_the_database(self._path):  # with neither, this is another database
            self._copy_path().unlink(missing_ok=True)
            self._next.unlink()

    def _opens_the_database(self, path: Path) -> bool:
        key = Keyring(self._settings, path.read_text()).database_key
        return is_key_of(self._settings.database_address, key)

    def _copy_path(self) -> Path:
        name = hashlib.sha256(self._path.read_bytes()).hexdigest()[:8]
        return self._path.with_name(f"old-secret-{name}.key")

    def _require_new_installation(self) -> None:
        settings = self._settings
        if not is_sqlite(settings.database_address):
            raise MienError(
                "no_secret",
                "Every machine that shares a database needs the same secret. Set "
                "MIEN_SECRET_KEY; for a new installation, `openssl rand -base64 32` makes one.",
            )
        database = settings.database_file
        if not settings.database_url and database.exists() and database.stat().st_size:
            raise MienError(
                "no_secret",
                f"{settings.home} has a database, but not its secret. Put back its secret.key, "
                "or set MIEN_SECRET_KEY.",
            )


def _write(path: Path, secret: str) -> None:
    """In place, as the file may be a link or a mount. Losing it would lose all that is stored."""
    path.touch(mode=0o600)
    path.write_text(f"{secret.strip()}\n")
    sync(path)
    sync(path.parent)
