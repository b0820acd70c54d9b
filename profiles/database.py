"""Opens the database and brings its schema up to date."""

import secrets
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, ClassVar, TypeAlias, TypeVar

from alembic import command
from alembic.config import Config
from sqlalchemy import (
    DateTime,
    Dialect,
    Engine,
    MetaData,
    TypeDecorator,
    create_engine,
    event,
    func,
    insert,
    make_url,
    select,
    update,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column, sessionmaker

from detector.errors import MienError
from profiles.vault import SealedText, give_key

Database: TypeAlias = sessionmaker[Session]

_PATIENCE = "busy_timeout=30000"
# secure_delete overwrites a deleted person's features instead of only unlinking them.
_SQLITE_PRAGMAS = (_PATIENCE, "journal_mode=WAL", "foreign_keys=ON", "secure_delete=ON")


class UtcTime(TypeDecorator[datetime]):
    """SQLite forgets time zones, so every time is stored as plain UTC."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value.astimezone(UTC).replace(tzinfo=None) if value else None

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value.replace(tzinfo=UTC) if value else None


class Table(DeclarativeBase):
    type_annotation_map: ClassVar = {datetime: UtcTime}
    # Later migrations can alter only a constraint that has a name.
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "ix": "ix_%(table_name)s_%(column_0_name)s",
        }
    )


class Canary(Table):
    """Read at every start, so that a wrong key is found before anything is written under it."""

    __tablename__ = "canary"

    text: Mapped[str] = mapped_column(SealedText, primary_key=True)


Row = TypeVar("Row", bound=Table)


def locked(db: Session, table: type[Row], row_id: str) -> Row | None:
    """A write that changes nothing takes the lock, on SQLite too, which has no FOR UPDATE."""
    db.execute(update(table).filter_by(id=row_id).values(id=row_id))
    return db.get(table, row_id, populate_existing=True)


def empty_log(database: Database) -> None:
    """SQLite's log keeps old copies of pages, and with them what was erased.

    Writers wait while this does, so it soon gives up on a long reader such as a backup.
    """
    with database() as db:
        if db.get_bind().dialect.name == "sqlite":
            for pragma in ("busy_timeout=200", "wal_checkpoint(TRUNCATE)", _PATIENCE):
                db.connection().exec_driver_sql(f"PRAGMA {pragma}")


def timestamp(time: datetime) -> str:
    return time.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def now() -> datetime:
    return datetime.now(UTC)


def new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(12)}"


def connect(url: str, key: bytes) -> Database:
    engine = _engine(url)
    give_key(engine, key)
    config = Config()
    config.set_main_option("script_location", str(Path(__file__).parent / "migrations"))
    with engine.begin() as connection:
        # Makes a migration all or nothing, and a second process wait for it.
        if engine.dialect.name == "sqlite":
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        else:
            connection.execute(select(func.pg_advisory_xact_lock(func.hashtext("mien schema"))))
        config.attributes["connection"] = connection
        command.upgrade(config, "head")
        if not connection.scalar(select(Canary.text)):
            connection.execute(insert(Canary).values(text="mien"))
    return sessionmaker(engine, expire_on_commit=False)


def _engine(url: str) -> Engine:
    address = make_url(url)
    if address.get_backend_name() == "sqlite":
        # Hidden parameters keep names and features out of logged errors.
        engine = create_engine(address, hide_parameters=True)
        event.listen(engine, "connect", _configure_sqlite)
        return engine
    if address.get_backend_name() not in ("postgres", "postgresql"):
        raise MienError("no_database", "MIEN_DATABASE_URL must begin with postgresql://.")
    try:
        address = address.set(drivername="postgresql+psycopg")
        return create_engine(address, hide_parameters=True, pool_pre_ping=True)
    except ImportError as error:
        raise MienError(
            "no_database", "PostgreSQL needs its driver. Run `pip install 'mien[postgres]'`."
        ) from error


def _configure_sqlite(connection: Any, _record: object) -> None:
    for pragma in _SQLITE_PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")
