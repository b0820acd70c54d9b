"""Leased jobs: rows that one worker at a time may work on, on any replica.

A job's row has a time column, before which nobody else may take it. A worker moves that time on
while it works. If the worker dies, the time passes and the job is free again.
"""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any, Generic

from sqlalchemy import ColumnElement, select, update
from sqlalchemy.orm import InstrumentedAttribute, Session

from common.times import now
from storage.database import Row


class JobQueue(Generic[Row]):
    """The jobs of one table. `key` and a call's conditions together must tell its rows apart."""

    def __init__(
        self,
        table: type[Row],
        key: InstrumentedAttribute[str],
        until: InstrumentedAttribute[Any],
        lease: timedelta,
    ) -> None:
        self._table = table
        self._key = key
        self._until = until
        self._lease = lease

    def is_free(self) -> ColumnElement[bool]:
        has_lapsed = self._until <= now()
        return has_lapsed | self._until.is_(None) if self._until.nullable else has_lapsed

    def claim(
        self,
        db: Session,
        *which: ColumnElement[bool],
        order: Sequence[InstrumentedAttribute[Any]] = (),
        limit: int = 1,
        **values: object,
    ) -> list[Row]:
        """Leases the first free jobs that meet the conditions, and sets `values` in them."""
        free = self.is_free(), *which
        first = select(self._key).where(*free).order_by(*order).limit(limit)
        if not (keys := db.scalars(first.with_for_update(skip_locked=True)).all()):
            return []  # without a write, which would take SQLite's lock
        # SQLite has no FOR UPDATE, so the update asks again whether they are free.
        taken = update(self._table).where(self._key.in_(keys), *free)
        taken = taken.values({self._until.key: now() + self._lease, **values})
        return list(db.scalars(taken.returning(self._table)))

    def renew(self, db: Session, which: ColumnElement[bool], **values: object) -> bool:
        """Extends a job's lease. False if no job meets the condition any more."""
        return self.release(db, which, self._lease, **values)

    def release(
        self, db: Session, which: ColumnElement[bool], wait: timedelta | None, **values: object
    ) -> bool:
        """Makes a job free after a wait, or at once."""
        until = now() + wait if wait else None
        change = update(self._table).where(which).values({self._until.key: until, **values})
        return db.scalar(change.returning(self._key)) is not None
