"""A table's rows as JSON that is the same for every database. What is sealed stays sealed."""

import base64
import json
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from sqlalchemy import (
    JSON,
    Connection,
    DateTime,
    LargeBinary,
    String,
    Table,
    Text,
    cast,
    func,
    select,
)
from sqlalchemy.types import TypeEngine

from storage.database import AnyText

PART_BYTES = 2_000_000
PART_ROWS = 1000


def parts_of(connection: Connection, table: Table) -> Iterator[dict[str, Any]]:
    # As text, JSON's null stays apart from SQL's.
    columns = [cast(x, Text) if isinstance(x.type, JSON) else x for x in table.columns]
    query = select(*columns).execution_options(yield_per=_rows_in_a_part(connection, table))
    for rows in connection.execute(query).partitions():
        portable = [[_portable(value) for value in row] for row in rows]
        yield {"table": table.name, "columns": table.columns.keys(), "rows": portable}


def insert_part(connection: Connection, table: Table, part: dict[str, Any]) -> None:
    columns = [table.columns[name] for name in part["columns"]]
    rows = [
        {x.name: _native(value, x.type) for x, value in zip(columns, row, strict=True)}
        for row in part["rows"]
    ]
    connection.execute(table.insert(), rows)


def as_portable(_inspector: object, _table: Table, column: dict[str, Any]) -> None:
    """For reflection: None is then SQL's null in a JSON column too, and text may hold NUL."""
    if isinstance(column["type"], JSON):
        column["type"].none_as_null = True
    elif isinstance(column["type"], String):
        column["type"] = AnyText()


def _rows_in_a_part(connection: Connection, table: Table) -> int:
    """An event has hundreds of bytes, and a clip millions."""
    blobs = [x for x in table.columns if isinstance(x.type, LargeBinary)]
    widest: int = sum(connection.scalar(select(func.max(func.length(x)))) or 0 for x in blobs)
    return min(PART_ROWS, 1 + PART_BYTES // (1 + widest))


def _portable(value: object) -> object:
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value.isoformat() if isinstance(value, datetime) else value


def _native(value: Any, kind: TypeEngine[Any]) -> object:
    if value is None:
        return None
    if isinstance(kind, LargeBinary):
        return base64.b64decode(value)
    if isinstance(kind, JSON):
        return JSON.NULL if value == "null" else json.loads(value)
    return datetime.fromisoformat(value) if isinstance(kind, DateTime) else value
