"""Keeps, reads and deletes a session's evidence, and notes on the session what was lost."""

import hashlib
import logging
import secrets
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from itertools import chain

from sqlalchemy import Select, delete, func, select, update
from sqlalchemy.orm import Session

from common.errors import MienError
from common.ids import new_id
from common.times import now
from server.tables import CallSession
from storage import audit
from storage.database import Database, locked
from storage.evidence import EncryptedFile, Evidence, Kind, Parts, Status

MAX_SESSION_BYTES = 4 * 10**9  # two hours of a browser's call, with room to spare
MAX_SESSION_FILES = 1000
ABANDONED_AFTER = timedelta(seconds=45)  # less than a session takes to end by itself
ROWS_AT_ONCE = 100

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Draft:
    """A file that is being written."""

    id: str
    session_id: str
    file: EncryptedFile


class EvidenceService:
    """`is_reachable_by_all` says that every replica has the same folder or bucket."""

    def __init__(self, database: Database, parts: Parts, is_reachable_by_all: bool) -> None:
        self._database = database
        self._parts = parts
        self._is_reachable_by_all = is_reachable_by_all

    def require_working(self) -> None:
        """Before a session promises evidence."""
        if not self._is_reachable_by_all:
            raise MienError(
                "evidence_unavailable",
                "With PostgreSQL, evidence needs a place that every replica reaches. The operator "
                "must set MIEN_EVIDENCE_URL.",
            )
        self._parts.put(name := f"{new_id('probe')}/0", b"mien")
        self._parts.delete([name])

    def is_recorded(self, session_id: str) -> bool:
        with self._database() as db:
            return db.scalar(select(CallSession.evidence).filter_by(id=session_id)) == "recording"

    def keep(
        self, session_id: str, kind: Kind, media_type: str, content: bytes, seconds: float | None
    ) -> None:
        if draft := self.begin(session_id, kind, media_type, seconds):
            is_whole = False
            try:
                draft.file.write(content)
                is_whole = True
            finally:
                self.finish(draft, is_whole)

    def begin(
        self, session_id: str, kind: Kind, media_type: str, seconds: float | None
    ) -> Draft | None:
        """None if the session or its person was erased, or it has no more room."""
        with self._database.begin() as db:
            session = locked(db, CallSession, session_id)
            if session is None or session.is_person_erased:
                return None
            if not _has_room(db, session_id):
                session.has_lost_evidence = True
                return None
            row = Evidence(
                id=new_id("evd"),
                session_id=session_id,
                kind=kind,
                seconds=seconds,
                media_type=media_type,
                status="writing",
                seen_at=now(),
                size=0,
                key=secrets.token_bytes(32),
            )
            db.add(row)
        return Draft(row.id, session_id, self._file(row))

    def save(self, draft: Draft, **changes: object) -> bool:
        """Stores what was written so far. False if no more may be written."""
        draft.file.save()
        with self._database.begin() as db:
            is_open = _change(db, draft, seen_at=now(), size=draft.file.size, **changes)
            return is_open and _has_room(db, draft.session_id)

    def finish(self, draft: Draft, is_whole: bool) -> None:
        """Hashes what was stored, which shows too that it can be read."""
        digest = hashlib.sha256()
        size = 0
        try:
            draft.file.save()
        except MienError as error:
            log.error("Evidence of session %s was lost: %s", draft.session_id, error.__cause__)
            is_whole = False
        with suppress(MienError):
            for number, part in enumerate(draft.file.stored(), 1):
                digest.update(part)
                size += len(part)
                if number % 16 == 0:  # a long one must not seem abandoned
                    self.save(draft)
        is_whole &= size == draft.file.size
        status: Status = "lost" if not size else "kept" if is_whole else "cut_short"
        with self._database.begin() as db:
            session = locked(db, CallSession, draft.session_id)
            sha256 = digest.hexdigest() if size else None
            is_wanted = _change(db, draft, status=status, size=size, sha256=sha256)
            if session and is_wanted:
                session.has_lost_evidence |= status != "kept"
            else:
                erased = update(Evidence).filter_by(id=draft.id, session_id=None)
                db.execute(erased.values(status="lost"))
        if not is_wanted:
            self.delete_the_erased()

    def note_loss(self, session_id: str) -> None:
        with self._database.begin() as db:
            unless_erased = update(CallSession).filter_by(id=session_id, erased_profile_id=None)
            db.execute(unless_erased.values(has_lost_evidence=True))

    def open(self, session_id: str, file_id: str, actor: str) -> tuple[Evidence, Iterator[bytes]]:
        """Audits the reading. A store that fails at once gives an error, not an empty file."""
        with self._database() as db:
            row = db.scalar(select(Evidence).filter_by(id=file_id, session_id=session_id))
        if row is None or not row.sha256:
            raise MienError(
                "evidence_not_found", "This session has no such evidence, or it is not stored."
            )
        content = self.content(row)
        first = next(content)
        audit.record_alone(self._database, actor, f"session.read_evidence.{row.kind}", session_id)
        return row, chain([first], content)

    def content(self, row: Evidence) -> Iterator[bytes]:
        """Raises in place of the last part, unless all is as it was hashed."""
        digest = hashlib.sha256()
        left = row.size
        for part in self._file(row).stored():
            digest.update(part := part[:left])
            if not (left := left - len(part)):
                if digest.hexdigest() == row.sha256:
                    yield part
                    return
                break
            yield part
        raise MienError(
            "evidence_lost", f"{row.id} is missing or damaged in the folder or bucket for evidence."
        )

    def delete_the_erased(self) -> None:
        """Deletes the parts whose keys are destroyed. If the store fails, a later sweep does."""
        erased = select(Evidence).filter_by(session_id=None).order_by(Evidence.id)
        last = ""
        while rows := self._rows(erased.where(Evidence.id > last)):
            for row in rows:
                try:
                    self._parts.delete(self._parts.names(row.id))
                except MienError as error:
                    return log.warning("Erased evidence is not deleted yet: %s", error.__cause__)
                if row.status != "writing" or row.seen_at < now() - ABANDONED_AFTER:
                    with self._database.begin() as db:
                        db.execute(delete(Evidence).filter_by(id=row.id))
            last = rows[-1].id

    def finish_the_abandoned(self) -> None:
        """Keeps what a server had stored before it died."""
        unfinished = select(Evidence).filter_by(status="writing")
        for row in self._rows(unfinished.where(Evidence.seen_at < now() - ABANDONED_AFTER)):
            if row.session_id:
                self._parts.names(row.id)  # while the store is down, all would seem lost
                self.finish(Draft(row.id, row.session_id, self._file(row)), is_whole=False)

    def _rows(self, query: Select[Evidence]) -> list[Evidence]:
        with self._database() as db:
            return list(db.scalars(query.limit(ROWS_AT_ONCE)))

    def _file(self, row: Evidence) -> EncryptedFile:
        return EncryptedFile(self._parts, row.id, row.key or b"")


def _change(db: Session, draft: Draft, **values: object) -> bool:
    own = update(Evidence).filter_by(id=draft.id, session_id=draft.session_id)
    return db.scalar(own.values(**values).returning(Evidence.id)) is not None


def _has_room(db: Session, session_id: str) -> bool:
    totals = select(func.count(), func.sum(Evidence.size)).where(Evidence.session_id == session_id)
    files, size = db.execute(totals).one()
    return bool(files < MAX_SESSION_FILES and (size or 0) < MAX_SESSION_BYTES)
