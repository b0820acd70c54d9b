"""Opens the database and brings its schema up to date."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, TypeAlias, TypeVar

from alembic import command
from alembic.config import Config
from sqlalchemy import (
    Connection,
    DateTime,
    Dialect,
    MetaData,
    String,
    TypeDecorator,
    event,
    func,
    insert,
    select,
    true,
    update,
)
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column, sessionmaker

from storage.encryption import SealedText, give_key
from storage.engines import SQLITE_PATIENCE, engine_for

Database: TypeAlias = sessionmaker[Session]

log = logging.getLogger(__name__)


class UtcTime(TypeDecorator[datetime]):
    """A time that is stored as plain UTC, because SQLite forgets time zones."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value.astimezone(UTC).replace(tzinfo=None) if value else None

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value.replace(tzinfo=UTC) if value else None


class AnyText(TypeDecorator[str]):
    """Text that may hold NUL. PostgreSQL's cannot, so there U+0001 escapes NUL and itself."""

    impl = String
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        if value is None or dialect.name == "sqlite":
            return value
        return re.sub("[\0\1]", lambda found: f"\1{ord(found[0])}", value)

    def process_result_value(self, value: str | None, dialect: Dialect) -> str | None:
        if value is None or dialect.name == "sqlite":
            return value
        return re.sub("\1([01])", lambda found: chr(int(found[1])), value)


class Table(DeclarativeBase):
    type_annotation_map: ClassVar = {datetime: UtcTime, str: AnyText}
    # Later migrations can alter only a constraint that has a name.
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "ix": "ix_%(table_name)s_%(column_0_name)s",
        }
    )


class Canary(Table):
    """An encrypted row that is read at every start, to find a wrong key before it is used."""

    __tablename__ = "canary"
    TEXT: ClassVar = "mien"

    text: Mapped[str] = mapped_column(SealedText, primary_key=True)


Row = TypeVar("Row", bound=Table)


def locked(db: Session, table: type[Row], row_id: str) -> Row | None:
    """Locks a row and reads it. SQLite has no FOR UPDATE, so there an idle write takes the lock."""
    if db.get_bind().dialect.name == "sqlite":
        db.execute(update(table).filter_by(id=row_id).values(id=row_id))
    else:
        row = select(true()).select_from(table).filter_by(id=row_id)
        db.execute(row.with_for_update(key_share=True))  # FOR NO KEY UPDATE
    return db.get(table, row_id, populate_existing=True)


@contextmanager
def snapshot(database: Database) -> Iterator[Session]:
    """Reads the database as it was at one moment. Writers do not wait for it."""
    with database() as db:
        if is_shared(database):
            db.connection(execution_options={"isolation_level": "REPEATABLE READ"})
        else:
            db.connection().exec_driver_sql("BEGIN")  # its driver begins none for reading
        yield db


def forget_dropped_columns(connection: Connection, table: str) -> None:
    """For a migration: has the table's file written anew, without what those columns held.

    SQLite cannot do so in a transaction. There it leaves a mark for `finish_migration`.
    """
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("PRAGMA user_version=1")
    else:
        connection.exec_driver_sql(f"CLUSTER {table} USING pk_{table}")
        connection.exec_driver_sql(f"ANALYZE {table}")  # the new columns have no statistics yet


def finish_migration(database: Database) -> None:
    """Writes an SQLite file anew if a migration asked for it. The mark stays until that is done."""
    if is_shared(database):
        return
    with database() as db:
        run = db.connection().exec_driver_sql
        if not run("PRAGMA user_version").scalar():
            return
        try:
            run("VACUUM")
        except OperationalError as error:
            log.warning(
                "The database may still hold values that are unencrypted or have an earlier "
                "secret, because it could not be written anew (%s). That needs free space of twice "
                "its size. mien will try again at its next start.",
                cause_of(error),
            )
            return
        run("PRAGMA user_version=0")
    empty_log(database)


def empty_log(database: Database) -> None:
    """Empties SQLite's log, whose old copies of pages still hold what was erased.

    Writers wait while this does, so it soon gives up on a long reader such as a backup.
    """
    with database() as db:
        if db.get_bind().dialect.name == "sqlite":
            for pragma in ("busy_timeout=200", "wal_checkpoint(TRUNCATE)", SQLITE_PATIENCE):
                db.connection().exec_driver_sql(f"PRAGMA {pragma}")


def is_shared(database: Database) -> bool:
    """Whether other machines may be using it."""
    return bool(database.kw["bind"].dialect.name != "sqlite")


def cause_of(error: Exception) -> str:
    """The cause of an error in one line, without the statement."""
    return str(getattr(error, "orig", error)).partition("\n")[0]


def connect(url: str, key: bytes) -> Database:
    engine = engine_for(url)
    give_key(engine, key)
    with engine.begin() as connection:
        lock_schema(connection)
        migrate(connection)
        if not connection.scalar(select(Canary.text)):
            connection.execute(insert(Canary).values(text=Canary.TEXT))
    event.listen(engine, "connect", partial(_require_key, engine.dialect))
    database = sessionmaker(engine, expire_on_commit=False)
    finish_migration(database)
    return database


def _require_key(dialect: Dialect, connection: Any, _record: object) -> None:
    """The secret may have been replaced while this process could not reach the database."""
    for (text,) in connection.execute("SELECT text FROM canary").fetchall():
        SealedText().process_result_value(text, dialect)
    connection.rollback()


def lock_schema(connection: Connection) -> None:
    """Makes a migration all or nothing, and a second process wait for it."""
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    else:
        connection.execute(select(func.pg_advisory_xact_lock(func.hashtext("mien schema"))))


def migrate(connection: Connection, revision: str = "head") -> None:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent / "migrations"))
    command.upgrade(config, revision)
