"""Pictures and recordings: a row for each, and its bytes in a folder or a bucket.

Each file has a random key, which only its row holds. It is stored in parts that are encrypted one
by one, so that neither writing nor reading needs more than one in memory.
"""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from functools import cached_property
from itertools import count
from typing import Literal

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from obstore.exceptions import BaseError
from obstore.store import LocalStore, S3Store
from sqlalchemy import BigInteger, Double, Select, String, update
from sqlalchemy.orm import Mapped, Session, mapped_column

from common.errors import MienError
from common.files import sync
from storage.database import Table
from storage.encryption import Sealed, SealedText
from storage.paging import Listed

Kind = Literal["face", "portrait", "flagged", "challenge", "caller_recording", "agent_recording"]
Status = Literal["writing", "kept", "cut_short", "lost"]

PART_BYTES = 2**20
PATIENCE = timedelta(
    seconds=8
)  # with one request to a bucket. Meanwhile a call's media waits in memory

_NONCE_BYTES = 12


class Evidence(Listed, Table):
    __tablename__ = "evidence"

    # None once it is erased. The row then stays until its parts are deleted.
    session_id: Mapped[str | None] = mapped_column(index=True)
    kind: Mapped[Kind] = mapped_column(String)
    seconds: Mapped[float | None] = mapped_column(Double)  # in the call, if it came from there
    media_type: Mapped[str]
    status: Mapped[Status] = mapped_column(String, index=True)
    seen_at: Mapped[datetime]  # by its writer
    size: Mapped[int] = mapped_column(BigInteger)
    sha256: Mapped[str | None] = mapped_column(SealedText)
    key: Mapped[bytes | None] = mapped_column(Sealed)


def erase_evidence(db: Session, session_ids: Collection[str] | Select[str], **only: str) -> None:
    """Destroys the keys in the caller's transaction. The parts are deleted after it."""
    theirs = update(Evidence).where(Evidence.session_id.in_(session_ids)).filter_by(**only)
    db.execute(theirs.values(session_id=None, key=None, sha256=None))


class Parts:
    """The folder or bucket at a file:// or s3:// URL. A part's name is `FILE_ID/NUMBER`."""

    def __init__(self, url: str) -> None:
        self._url = url

    def put(self, name: str, content: bytes) -> None:
        with _explained():
            self._store.put(name, content, use_multipart=False)
            if isinstance(self._store, LocalStore) and (folder := self._store.prefix):
                for path in (folder / name, (folder / name).parent, folder):
                    sync(path)

    def get(self, name: str) -> bytes | None:
        with _explained(), suppress(FileNotFoundError):
            return bytes(self._store.get(name).bytes())
        return None

    def names(self, file_id: str) -> list[str]:
        with _explained():
            return [part["path"] for part in self._store.list(file_id).collect()]

    def delete(self, names: Collection[str]) -> None:
        for name in names:
            with _explained(), suppress(FileNotFoundError):
                self._store.delete(name)

    @cached_property
    def _store(self) -> LocalStore | S3Store:
        if self._url.startswith("file:"):
            return LocalStore.from_url(self._url, automatic_cleanup=True, mkdir=True)
        return S3Store.from_url(
            self._url,
            # The parts are encrypted, so the operator may name an endpoint without TLS.
            client_options={"timeout": PATIENCE, "allow_http": True},
            retry_config={"retry_timeout": 2.5 * PATIENCE, "max_retries": 5},
        )


class EncryptedFile:
    """Writes as a file does, since a muxer goes back to its header at the end."""

    def __init__(self, parts: Parts, file_id: str, key: bytes) -> None:
        self.size = 0
        self._parts = parts
        self._id = file_id
        self._cipher = AESGCM(key)
        self._position = 0
        self._number = 0  # of the part in memory
        self._part = bytearray()
        self._is_changed = False

    def write(self, content: bytes) -> int:
        rest = memoryview(content)
        while rest:
            number, start = divmod(self._position, PART_BYTES)
            if number != self._number:
                self.save()
                is_old = number * PART_BYTES < self.size
                self._part = bytearray(self._load(number) or b"") if is_old else bytearray()
                self._number = number
            piece = rest[: PART_BYTES - start]
            self._part[start : start + len(piece)] = piece
            self._is_changed = True
            self._position += len(piece)
            self.size = max(self.size, self._position)
            rest = rest[len(piece) :]
        return len(content)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self.size)[whence]
        return self._position

    def tell(self) -> int:
        return self._position

    def save(self) -> None:
        if self._is_changed:
            name = self._name(self._number)
            nonce = os.urandom(_NONCE_BYTES)
            self._parts.put(name, nonce + self._cipher.encrypt(nonce, self._part, name.encode()))
            self._is_changed = False

    def stored(self) -> Iterator[bytes]:
        """Its content, up to the first part that is missing or damaged."""
        for number in count():
            if part := self._load(number):
                yield part
            if not part or len(part) < PART_BYTES:
                return

    def _load(self, number: int) -> bytes | None:
        name = self._name(number)
        with suppress(InvalidTag, ValueError):
            if sealed := self._parts.get(name):
                nonce = sealed[:_NONCE_BYTES]
                return self._cipher.decrypt(nonce, sealed[_NONCE_BYTES:], name.encode())
        return None

    def _name(self, number: int) -> str:
        return f"{self._id}/{number:06}"


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (BaseError, OSError, ValueError) as error:
        raise MienError(
            "evidence_unreachable",
            "The folder or bucket for evidence cannot be used. Check MIEN_EVIDENCE_URL.",
        ) from error
