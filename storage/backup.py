"""Copies all tables as they were at one moment, with the evidence, and restores them.

Rows travel as JSON that is the same for SQLite and PostgreSQL. What is sealed stays sealed.
"""

import base64
import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic.util import CommandError
from sqlalchemy import Connection, MetaData, event, select
from sqlalchemy.exc import DBAPIError

from common.errors import MienError
from common.times import now, timestamp
from storage import audit
from storage.backup_file import read_parts, write_parts
from storage.database import (
    AnyText,
    Canary,
    Database,
    Table,
    cause_of,
    finish_migration,
    lock_schema,
    migrate,
    snapshot,
)
from storage.evidence import Evidence, Parts

PART_BYTES = 2_000_000
PART_ROWS = 1000

_VERSION = "alembic_version"


class Backups:
    """Makes and restores backups. A restore checks its file before it opens the database."""

    def __init__(self, open_database: Callable[[], Database], key: bytes, evidence: Parts) -> None:
        self._open_database = open_database
        self._key = key
        self._evidence = evidence

    def create(self, path: Path, actor: str) -> Counter[str]:
        """Gives the number of rows of each table. Writers do not wait for it."""
        database = self._open_database()
        with database() as db:
            if not _used_table(db.connection()):  # it would replace a backup that has everything
                raise MienError(
                    "nothing_to_back_up",
                    "This installation is empty, so nothing was written. Use the server's "
                    "MIEN_HOME and MIEN_DATABASE_URL; or did you mean `mien restore`?",
                )
        counts: Counter[str] = Counter()
        write_parts(path, self._key, _contents(database, self._evidence, counts))
        audit.record_alone(database, actor, "backup.create", "installation")
        return counts

    def restore(self, path: Path, actor: str) -> tuple[str, Counter[str]]:
        """Gives the backup's time and its rows. One transaction makes it all or nothing."""
        parts = read_parts(path, self._key)
        header = next(parts)  # before a database is made under a wrong secret
        database = self._open_database()
        try:
            with _restoring(self._evidence) as put_back, database.begin() as db:
                connection = db.connection()
                lock_schema(connection)
                _clear(connection)
                # The rows go into the schema that they came from, and are migrated from there.
                migrate(connection, header["revision"])
                counts = _fill(connection, parts, put_back)
                migrate(connection)
                audit.record(db, actor, "backup.restore", "installation")
        except CommandError as error:
            raise MienError(
                "bad_backup", f"{path} is from a newer version of mien. Upgrade this one first."
            ) from error
        except DBAPIError as error:
            raise MienError("no_database", f"Nothing was restored: {cause_of(error)}.") from error
        finish_migration(database)
        return header["at"], counts


def _contents(
    database: Database, evidence: Parts, counts: Counter[str]
) -> Iterator[dict[str, Any]]:
    with snapshot(database) as db:
        connection = db.connection()
        tables = _reflect(connection, [_VERSION, *Table.metadata.tables]).tables
        yield {"revision": connection.scalar(select(tables[_VERSION])), "at": timestamp(now())}
        for name in _lasting_tables():
            for part in parts_of(connection, tables[name]):
                counts[name] += len(part["rows"])
                yield part
        file_ids = db.scalars(select(Evidence.id).where(Evidence.session_id.is_not(None))).all()
    for name in (name for file_id in file_ids for name in evidence.names(file_id)):
        if content := evidence.get(name):
            yield {"evidence": name, "content": _portable(content)}


@contextmanager
def _restoring(evidence: Parts) -> Iterator[Callable[[str, bytes], None]]:
    """The bucket may be the one that was backed up, so only parts that it lacks are touched."""
    added = []

    def put_back(name: str, content: bytes) -> None:
        if evidence.get(name) is None:
            added.append(name)
            evidence.put(name, content)

    try:
        yield put_back
    except BaseException:
        evidence.delete(added)
        raise


def _clear(connection: Connection) -> None:
    """Drops mien's tables, which must be empty. The database may hold others."""
    if name := _used_table(connection):
        raise MienError(
            "not_empty",
            f"This installation is in use: its table {name} has rows. Restore into a new "
            "MIEN_HOME or an empty database, before any server starts there.",
        )
    _reflect(connection, [_VERSION, *Table.metadata.tables]).drop_all(connection)


def _used_table(connection: Connection) -> str | None:
    for name in _lasting_tables():
        first = select(1).select_from(Table.metadata.tables[name]).limit(1)
        if name != Canary.__tablename__ and connection.scalar(first):
            return name
    return None


def _fill(
    connection: Connection, parts: Iterable[dict[str, Any]], put_back: Callable[[str, bytes], None]
) -> Counter[str]:
    stored = _reflect(connection)
    counts: Counter[str] = Counter()
    for part in parts:
        if "evidence" in part:
            put_back(part["evidence"], base64.b64decode(part["content"]))
            connection.execute(select(1))  # PostgreSQL would end a transaction that seems idle
        else:
            _insert_part(connection, stored.tables[part["table"]], part)
            counts[part["table"]] += len(part["rows"])
    return counts


def _lasting_tables() -> list[str]:
    """The tables to copy, each after those that it refers to."""
    return [x.name for x in Table.metadata.sorted_tables if not x.info.get("is_transient")]


def _reflect(connection: Connection, names: list[str] | None = None) -> MetaData:
    """The tables as the database has them, without the program's encrypting types."""
    stored = MetaData()
    event.listen(stored, "column_reflect", _as_portable)
    stored.reflect(connection, only=names)
    return stored


def parts_of(connection: Connection, table: sa.Table) -> Iterator[dict[str, Any]]:
    # As text, JSON's null stays apart from SQL's.
    columns = [sa.cast(x, sa.Text) if isinstance(x.type, sa.JSON) else x for x in table.columns]
    query = select(*columns).execution_options(yield_per=rows_in_a_part(connection, table))
    for rows in connection.execute(query).partitions():
        portable = [[_portable(value) for value in row] for row in rows]
        yield {"table": table.name, "columns": table.columns.keys(), "rows": portable}


def _insert_part(connection: Connection, table: sa.Table, part: dict[str, Any]) -> None:
    columns = [table.columns[name] for name in part["columns"]]
    rows = [
        {x.name: _native(value, x.type) for x, value in zip(columns, row, strict=True)}
        for row in part["rows"]
    ]
    connection.execute(table.insert(), rows)


def _as_portable(_inspector: object, _table: sa.Table, column: dict[str, Any]) -> None:
    """For reflection: None is then SQL's null in a JSON column too, and text may hold NUL."""
    if isinstance(column["type"], sa.JSON):
        column["type"].none_as_null = True
    elif isinstance(column["type"], sa.String):
        column["type"] = AnyText()


def rows_in_a_part(connection: Connection, table: sa.TableClause) -> int:
    """How many rows fit in a part. An event has hundreds of bytes, and a clip millions."""
    blobs = [x for x in table.columns if isinstance(x.type, sa.LargeBinary)]
    widest: int = sum(connection.scalar(select(sa.func.max(sa.func.length(x)))) or 0 for x in blobs)
    return min(PART_ROWS, 1 + PART_BYTES // (1 + widest))


def _portable(value: object) -> object:
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value.isoformat() if isinstance(value, datetime) else value


def _native(value: Any, kind: sa.types.TypeEngine[Any]) -> object:
    if value is None:
        return None
    if isinstance(kind, sa.LargeBinary):
        return base64.b64decode(value)
    if isinstance(kind, sa.JSON):
        return sa.JSON.NULL if value == "null" else json.loads(value)
    return datetime.fromisoformat(value) if isinstance(kind, sa.DateTime) else value
