"""Encrypts all that the database holds with another key, in the caller's transaction."""

from typing import Any

import sqlalchemy as sa
from cryptography.hazmat.primitives.ciphers.aead import AESSIV
from sqlalchemy import Connection, select
from sqlalchemy.exc import OperationalError

from common.errors import MienError
from storage.backup import rows_in_a_part
from storage.database import Canary, Database, Table, forget_dropped_columns, is_shared, lock_schema
from storage.encryption import Sealed, give_key
from storage.engines import engine_for

_OTHER_CONNECTIONS = sa.text(
    "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() "
    "AND application_name = current_setting('application_name') AND pid <> pg_backend_pid()"
)


def shut_others_out(connection: Connection) -> None:
    """Begins the transaction. A process that has the old key must write nothing after it.

    One that connects later waits for the canary, and then finds that its key is wrong.
    """
    in_use = MienError(
        "database_in_use",
        "Another mien process has the database open. Stop every server and command, then run "
        "this again. Nothing was changed.",
    )
    run = connection.exec_driver_sql
    if connection.dialect.name == "sqlite":
        run("PRAGMA busy_timeout=1000")
        run("PRAGMA locking_mode=EXCLUSIVE")  # which even an idle connection is in the way of
        try:
            run("BEGIN EXCLUSIVE")
        except OperationalError as error:
            raise in_use from error
        return
    lock_schema(connection)
    run("LOCK TABLE canary")
    if connection.scalar(_OTHER_CONNECTIONS):
        raise in_use


def rekey(connection: Connection, key: bytes) -> int:
    """Gives the number of values. The connection's engine must have the present key."""
    cipher = AESSIV(key)
    old = Sealed()

    def resealed(value: bytes | None) -> bytes | None:
        plain = old.process_result_value(value, connection.dialect)
        return None if plain is None else cipher.encrypt(plain, None)

    count = 0
    for table in Table.metadata.sorted_tables:
        if table.name != Canary.__tablename__ and (names := _sealed_columns(table)):
            raw = sa.table(
                table.name,
                *(sa.column(x.name, x.type) for x in table.primary_key),
                *(sa.column(name, sa.LargeBinary) for name in names),
            )
            keys = [raw.c[x.name] for x in table.primary_key]
            change = raw.update().where(*(x == sa.bindparam(f"old_{x.name}") for x in keys))
            part = select(raw).order_by(*keys).limit(rows_in_a_part(connection, raw))
            rest = part
            while rows := connection.execute(rest).mappings().all():
                values: list[dict[str, Any]] = [
                    {f"old_{x.name}": row[x.name] for x in keys}
                    | {name: resealed(row[name]) for name in names}
                    for row in rows
                ]
                connection.execute(change, values)
                count += sum(row[name] is not None for row in rows for name in names)
                rest = part.where(sa.tuple_(*keys) > tuple(rows[-1][x.name] for x in keys))
    canary = sa.table(Canary.__tablename__, sa.column("text", sa.LargeBinary))
    connection.execute(canary.update().values(text=resealed(connection.scalar(select(canary)))))
    forget_dropped_columns(connection, Canary.__tablename__)  # has SQLite write its file anew
    return count


def forget_old_values(database: Database) -> None:
    """After the commit. PostgreSQL's files still hold them; SQLite's lost them on being opened."""
    if is_shared(database):
        names = ", ".join(x.name for x in Table.metadata.sorted_tables if _sealed_columns(x))
        with database() as db:
            alone = db.connection(execution_options={"isolation_level": "AUTOCOMMIT"})
            alone.exec_driver_sql(f"VACUUM FULL {names}")


def is_key_of(url: str, key: bytes) -> bool:
    engine = engine_for(url)
    give_key(engine, key)
    try:
        with engine.connect() as connection:
            has_canary = sa.inspect(connection).has_table(Canary.__tablename__)
            found = select(Canary.text).filter_by(text=Canary.TEXT)
            return has_canary and connection.scalar(found) is not None
    finally:
        engine.dispose()


def _sealed_columns(table: sa.Table) -> list[str]:
    return [x.name for x in table.columns if isinstance(x.type, Sealed)]
