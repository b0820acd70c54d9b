"""Replaces the installation's secret. Stopped at any moment, it leaves the old one or the new."""

from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from common.errors import MienError
from common.times import now
from server.auth.keyring import Keyring, SecretFile, new_secret
from server.settings import Settings
from server.tables import RetiredKey
from storage import audit, rekeying
from storage.database import Database, connect


@dataclass(frozen=True)
class Rotation:
    values: int | None  # that were encrypted anew. None if an earlier run had done that
    old_secret_file: Path | None = None  # if mien keeps the secret


def rotate(settings: Settings, actor: str) -> Rotation:
    wanted = settings.new_secret_key.get_secret_value() if settings.new_secret_key else None
    if not settings.secret_key:
        return _rotate_file(settings, wanted or new_secret(), actor)
    if not wanted:
        raise MienError(
            "no_secret",
            "Your secret is in MIEN_SECRET_KEY, which mien cannot change. Make the next one with "
            "`openssl rand -base64 32`, store it safely, and give it as MIEN_NEW_SECRET_KEY.",
        )
    return Rotation(_rekey(settings, Keyring(settings), Keyring(settings, wanted), actor))


def _rotate_file(settings: Settings, wanted: str, actor: str) -> Rotation:
    file = SecretFile(settings)
    with file.lock:
        old = Keyring(settings, file.read())
        copy = file.propose(wanted)
        try:
            return Rotation(_rekey(settings, old, Keyring(settings, wanted), actor), copy)
        finally:
            file.settle()


def _rekey(settings: Settings, old: Keyring, new: Keyring, actor: str) -> int | None:
    url = settings.database_address
    if old.database_key == new.database_key:
        raise MienError("invalid_setting", "MIEN_NEW_SECRET_KEY is the secret that is in use.")
    count = None
    if not rekeying.is_key_of(url, new.database_key):
        with _opened(url, old) as database, database.begin() as db:
            rekeying.shut_others_out(db.connection())
            count = rekeying.rekey(db.connection(), new.database_key)
            key = b64encode(old.signing_key.public_key().public_bytes_raw()).decode()
            db.merge(RetiredKey(public_key=key, retired_at=now()))
            audit.record(db, actor, "key.rotate_secret", "installation")
    with _opened(url, new) as database:
        rekeying.forget_old_values(database)
    return count


@contextmanager
def _opened(url: str, keyring: Keyring) -> Iterator[Database]:
    database = connect(url, keyring.database_key)
    try:
        yield database
    finally:
        database.kw["bind"].dispose()
