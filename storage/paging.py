"""Lists and searches, newest first. A cursor names a row, so new rows never shift a page."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Generic, TypeVar

from pydantic import AfterValidator, AwareDatetime, BaseModel, BeforeValidator, Field
from sqlalchemy import ColumnElement, bindparam, or_, select
from sqlalchemy.orm import InstrumentedAttribute, Mapped, Session, mapped_column

from common.text import folded
from common.times import now
from storage.database import Database

CURSOR_PATTERN = r"^[0-9]{1,17}-[a-z]+_[0-9a-f]+$"

_EPOCH = datetime.fromtimestamp(0, UTC)
_TICK = timedelta(microseconds=1)
_DATE = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
_TIME_WITH_ZONE = r"[Tt ][0-9:.,]+([Zz]|[+-][0-9:]+)"


class Listed:
    id: Mapped[str] = mapped_column(primary_key=True)
    created_at: Mapped[datetime] = mapped_column(default=now, index=True)


Row = TypeVar("Row", bound=Listed)


def searchable(text: str) -> str:
    """The form in which a database compares texts. Neither kind can search for U+0000 or U+0001."""
    return folded(re.sub("[\0\1]", "\ufffd", text))


def ids_matching(db: Session, table: Any, search: str) -> list[str]:
    """The rows whose `name` holds `search`, in any case, or whose id it is.

    Names are encrypted, so the database cannot search them.
    """
    if not (wanted := folded(search)):  # only invisible characters, which every name would match
        return []
    rows = db.connection().execute(select(table.id, table.name))
    return [row_id for row_id, name in rows if wanted in folded(name) or wanted == row_id]


def is_named(db: Session, table: Any, search: str) -> ColumnElement[bool]:
    """Whether a row is one of `ids_matching`, or has `search` as its whole reference."""
    has_reference = table.case_reference == search.strip()
    return or_(is_among(table.id, ids_matching(db, table, search)), has_reference)


def is_among(column: InstrumentedAttribute[Any], ids: Collection[str]) -> ColumnElement[bool]:
    """`column IN ids`, for more ids than a database takes as parameters."""
    return column.in_(bindparam(None, list(ids), expanding=True, literal_execute=True))


def _unambiguous(value: object) -> object:
    """Pydantic alone would read 20270103 as seconds since 1970."""
    if isinstance(value, datetime) or re.fullmatch(_DATE + _TIME_WITH_ZONE, str(value)):
        return value
    if re.fullmatch(_DATE, str(value)):
        return f"{value}T00:00:00Z"
    raise ValueError(
        "must be a date such as 2027-01-03, or a time with its zone such as "
        "2027-01-03T09:30:00Z (in an address, write + as %2B)"
    )


def _in_range(time: datetime) -> datetime:
    if not 1970 <= time.year < 9000:
        raise ValueError("must be in the years 1970 to 8999")
    return time


Moment = Annotated[AwareDatetime, BeforeValidator(_unambiguous), AfterValidator(_in_range)]


class DateFilter(BaseModel):
    """Limits a list to a span of time. A plain date means the start of that day in UTC."""

    created_after: Moment | None = Field(default=None, description="From this date or time on.")
    created_before: Moment | None = Field(default=None, description="Up to, but without, this.")

    def conditions(self, table: type[Listed]) -> list[ColumnElement[bool]]:
        after = [table.created_at >= self.created_after] if self.created_after else []
        before = [table.created_at < self.created_before] if self.created_before else []
        return after + before


@dataclass(frozen=True)
class Page(Generic[Row]):
    rows: list[Row]
    next_cursor: str | None


@dataclass(frozen=True)
class Paging:
    limit: int
    cursor: str | None = None

    def of(
        self, database: Database, table: type[Row], *conditions: ColumnElement[bool], **equal: Any
    ) -> Page[Row]:
        """A value of None in `equal` filters nothing."""
        given = {name: value for name, value in equal.items() if value is not None}
        query = select(table).where(*conditions).filter_by(**given)
        if self.cursor:
            ticks, last_id = self.cursor.split("-")
            time = _EPOCH + int(ticks) * _TICK
            query = query.where(table.created_at <= time)
            query = query.where(or_(table.created_at < time, table.id < last_id))
        query = query.order_by(table.created_at.desc(), table.id.desc()).limit(self.limit + 1)
        with database() as db:
            rows = list(db.scalars(query))
        if len(rows) <= self.limit:
            return Page(rows, None)
        last = rows[self.limit - 1]
        return Page(rows[: self.limit], f"{(last.created_at - _EPOCH) // _TICK}-{last.id}")
