"""Names the failures that come from the machine and not from mien: they need no traceback."""

import logging

from sqlalchemy.exc import InterfaceError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from common.errors import MienError
from common.files import NO_ROOM
from storage.database import cause_of

MACHINE_FAULTS = (OSError, OperationalError, InterfaceError, PoolTimeout)

# SQLite reports a quota, and a full disk under its log's index, only as a failed write.
_SQLITE_NO_ROOM = ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE")
_POSTGRESQL_NO_ROOM = "53100"


def explained(error: Exception) -> MienError | None:
    if isinstance(error, MienError):
        return error
    cause = getattr(error, "orig", error)
    if (
        getattr(cause, "errno", None) in NO_ROOM
        or getattr(cause, "sqlite_errorname", None) in _SQLITE_NO_ROOM
        or getattr(cause, "sqlstate", None) == _POSTGRESQL_NO_ROOM
    ):
        return MienError(
            "disk_full", "The disk that mien writes to is full. Try again once there is room."
        )
    if isinstance(error, OperationalError | InterfaceError | PoolTimeout):
        return MienError(
            "database_unavailable", "The database does not answer. Try again in a few seconds."
        )
    return None


def log_fault(log: logging.Logger, what: str, error: Exception) -> None:
    if known := explained(error):
        log.warning("%s: %s (%s)", what, known.code, cause_of(error))
    else:
        log.error("%s", what, exc_info=error)
