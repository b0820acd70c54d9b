"""The installation's one secret, and the keys that come from it."""

import base64
import os
import secrets

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from filelock import FileLock

from common.errors import MienError
from server.settings import Settings
from storage.encryption import KEY_BYTES
from storage.engines import is_sqlite


class Keyring:
    def __init__(self, settings: Settings) -> None:
        given = settings.secret_key
        secret = given.get_secret_value() if given else _stored(settings)
        self._secret = secret.strip().encode()
        self.database_key = self._derive("database", KEY_BYTES)
        self.pool_key = self._derive("pool", KEY_BYTES)
        self.signing_key = Ed25519PrivateKey.from_private_bytes(self._derive("reports", 32))
        self.webhook_secret = f"whsec_{base64.b64encode(self._derive('webhooks', 32)).decode()}"
        if settings.webhook_secret:
            self.webhook_secret = settings.webhook_secret.get_secret_value()

    def _derive(self, purpose: str, length: int) -> bytes:
        return HKDF(SHA256(), length, None, f"mien {purpose}".encode()).derive(self._secret)


def _stored(settings: Settings) -> str:
    """Reads the secret's file. Makes one up, but only for a new installation."""
    settings.prepare_home()
    path = settings.secret_file
    url = settings.database_url
    database = settings.database_file
    is_shared = url is not None and not is_sqlite(url.get_secret_value())
    with FileLock(path.with_suffix(".lock")):
        if not (path.exists() and path.stat().st_size):
            if is_shared:
                raise MienError(
                    "no_secret",
                    "Every machine that shares a database needs the same secret. Set "
                    "MIEN_SECRET_KEY; for a new installation, `openssl rand -base64 32` makes one.",
                )
            if not url and database.exists() and database.stat().st_size:
                raise MienError(
                    "no_secret",
                    f"{settings.home} has a database, but not its secret. Put back its secret.key, "
                    "or set MIEN_SECRET_KEY.",
                )
            path.touch(mode=0o600)
            with path.open("w") as file:
                print(secrets.token_urlsafe(32), file=file, flush=True)
                os.fsync(file.fileno())  # without it, all that is stored next would be lost
        return path.read_text()
