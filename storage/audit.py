"""Who did what to which record. It holds ids and the names of keys, and nothing of a caller."""

import getpass

from common.ids import new_id
from server.tables import AuditEntry
from storage.database import Database
from storage.paging import DateFilter, Page, Paging

RETENTION = "retention"


def command_line_user() -> str:
    try:
        return f"{getpass.getuser()} (command line)"
    except (KeyError, OSError):  # a container's user may have no name
        return "command line"


def entry(actor: str, action: str, subject: str) -> AuditEntry:
    """To add in the transaction of the change that it records."""
    return AuditEntry(id=new_id("log"), actor=actor, action=action, subject=subject)


class AuditFilter(DateFilter):
    subject: str | None = None


class AuditLog:
    def __init__(self, database: Database) -> None:
        self._database = database

    def note(self, actor: str, action: str, subject: str) -> None:
        with self._database.begin() as db:
            db.add(entry(actor, action, subject))

    def page(self, paging: Paging, only: AuditFilter | None = None) -> Page[AuditEntry]:
        only = only or AuditFilter()
        conditions = only.conditions(AuditEntry)
        return paging.of(self._database, AuditEntry, *conditions, subject=only.subject)
