"""The backup file: a series of JSON parts, each compressed and sealed.

A part's seal covers the one before it, so none can be changed, dropped or moved unnoticed.
"""

import json
import os
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV

from common.errors import MienError

MAGIC = b"mien backup 1\n"

_LENGTH_BYTES = 4
_TAG_BYTES = 16


def write_parts(path: Path, key: bytes, parts: Iterable[dict[str, Any]]) -> None:
    """An earlier backup at `path` stays until the new one is whole."""
    if path.exists() and not (path.is_file() and _starts_as_backup(path)):
        raise MienError("bad_backup", f"{path} exists, and is no backup. Name another file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    cipher = AESSIV(key)
    before = MAGIC
    with NamedTemporaryFile(dir=path.parent, prefix=f".{path.name}.", delete=False) as file:
        try:
            file.write(MAGIC)
            for part in chain(parts, [None]):  # which marks the end
                sealed = cipher.encrypt(zlib.compress(json.dumps(part).encode(), 1), [before])
                file.write(len(sealed).to_bytes(_LENGTH_BYTES) + sealed)
                before = sealed[:_TAG_BYTES]
            file.flush()
            os.fsync(file.fileno())
            Path(file.name).replace(path)
        finally:
            Path(file.name).unlink(missing_ok=True)


def read_parts(path: Path, key: bytes) -> Iterator[dict[str, Any]]:
    """Raises at the first fault, which may be at the very end."""
    if not _starts_as_backup(path):
        raise MienError("bad_backup", f"{path} is not a file from `mien backup`.")
    cipher = AESSIV(key)
    before = MAGIC
    size = path.stat().st_size
    damaged = MienError("bad_backup", f"{path} is cut short or damaged. Use another copy.")
    with path.open("rb") as file:
        file.seek(len(MAGIC))
        while 0 < (length := int.from_bytes(file.read(_LENGTH_BYTES))) <= size - file.tell():
            sealed = file.read(length)
            try:
                part = json.loads(zlib.decompress(cipher.decrypt(sealed, [before])))
            except InvalidTag as error:
                raise (_other_secret(path) if before == MAGIC else damaged) from error
            if part is None:
                return
            yield part
            before = sealed[:_TAG_BYTES]
    raise damaged


def _starts_as_backup(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def _other_secret(path: Path) -> MienError:
    return MienError(
        "wrong_secret",
        f"{path} was made with another secret. Set MIEN_SECRET_KEY to the one of its "
        "installation, or copy that secret.key into MIEN_HOME.",
    )
