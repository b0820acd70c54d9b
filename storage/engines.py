"""How each kind of database is reached."""

from typing import Any

from sqlalchemy import URL, Engine, create_engine, event, make_url

from common.errors import MienError

SQLITE_PATIENCE = "busy_timeout=30000"
# secure_delete overwrites a deleted person's features instead of only unlinking them.
_SQLITE_PRAGMAS = (SQLITE_PATIENCE, "journal_mode=WAL", "foreign_keys=ON", "secure_delete=ON")

# A database host that vanishes is given up in seconds, and not in hours. The URL may say otherwise.
_POSTGRES_OPTIONS = {
    "application_name": "mien",
    "client_encoding": "utf8",
    "connect_timeout": "5",
    "keepalives_idle": "4",
    "keepalives_interval": "2",
    "keepalives_count": "3",
    "tcp_user_timeout": "10000",
}
# A replica that vanishes or freezes in mid-transaction must not keep its locks.
_POSTGRES_PATIENCE = "SET idle_in_transaction_session_timeout = '30s'"
KEPT_CONNECTIONS = 4
MAX_CONNECTIONS = 10


def is_sqlite(url: str) -> bool:
    return url.startswith("sqlite")


def engine_for(url: str) -> Engine:
    """An engine whose errors hide their parameters, to keep names and features out of the log."""
    if not is_sqlite(url):
        return _postgres(make_url(url))
    engine = create_engine(url, hide_parameters=True)
    event.listen(engine, "connect", _configure_sqlite)
    return engine


def _postgres(url: URL) -> Engine:
    if url.get_backend_name() not in ("postgres", "postgresql"):
        raise MienError("no_database", "MIEN_DATABASE_URL must begin with postgresql://.")
    try:
        engine = create_engine(
            url.set(drivername="postgresql+psycopg", query={**_POSTGRES_OPTIONS, **url.query}),
            hide_parameters=True,
            isolation_level="READ COMMITTED",  # what is read under a row's lock must be fresh
            pool_pre_ping=True,
            pool_size=KEPT_CONNECTIONS,
            max_overflow=MAX_CONNECTIONS - KEPT_CONNECTIONS,
        )
    except ImportError as error:
        raise MienError(
            "no_database",
            'PostgreSQL needs its driver. Run `pip install ".[postgres]"` in the checkout.',
        ) from error
    event.listen(engine, "connect", _configure_postgres)
    return engine


def _configure_sqlite(connection: Any, _record: object) -> None:
    for pragma in _SQLITE_PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")


def _configure_postgres(connection: Any, _record: object) -> None:
    if (encoding := connection.info.parameter_status("server_encoding")) != "UTF8":
        raise MienError(
            "no_database",
            f"The database's encoding is {encoding}, which cannot hold every text. "
            "Create one with ENCODING 'UTF8'.",
        )
    connection.execute(_POSTGRES_PATIENCE)
    connection.commit()
