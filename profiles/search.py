"""Finds rows by a part of a name. Names are encrypted, so the database cannot do it."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import ColumnElement, bindparam, select
from sqlalchemy.orm import InstrumentedAttribute, Session

from profiles.names import folded
from profiles.tables import Profile


def ids_matching(db: Session, search: str, table: Any = Profile) -> list[str]:
    """The rows whose `name` holds `search`, in any case, or whose id it is."""
    if not (wanted := folded(search)):  # only invisible characters, which every name would match
        return []
    rows = db.connection().execute(select(table.id, table.name))
    return [row_id for row_id, name in rows if wanted in folded(name) or wanted == row_id]


def is_named_like(db: Session, table: Any, search: str) -> ColumnElement[bool]:
    return is_among(table.id, ids_matching(db, search, table))


def is_among(column: InstrumentedAttribute[Any], ids: Collection[str]) -> ColumnElement[bool]:
    """`column IN ids`, for more ids than a database takes as parameters."""
    return column.in_(bindparam(None, list(ids), expanding=True, literal_execute=True))
