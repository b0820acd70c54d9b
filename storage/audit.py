"""The audit log: who did what to which record. It holds ids and names of keys, nothing else."""

from sqlalchemy.orm import Mapped, Session, mapped_column

from common.ids import new_id
from storage.database import Database, Table
from storage.paging import DateFilter, Listed, Page, Paging

RETENTION = "retention"  # the actor of an erasure that nobody asked for


class AuditEntry(Listed, Table):
    __tablename__ = "audit"

    actor: Mapped[str]
    action: Mapped[str]
    subject: Mapped[str] = mapped_column(index=True)


class AuditFilter(DateFilter):
    subject: str | None = None
    actor: str | None = None


class AuditLog:
    """Reads the log. Only services write to it, with `record`."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def page(self, paging: Paging, only: AuditFilter) -> Page[AuditEntry]:
        conditions = only.conditions(AuditEntry)
        equal = only.model_dump(include={"subject", "actor"})
        return paging.of(self._database, AuditEntry, *conditions, **equal)


def record(db: Session, actor: str, action: str, subject: str) -> None:
    """Adds an entry to the transaction of the change that it describes."""
    db.add(AuditEntry(id=new_id("log"), actor=actor, action=action, subject=subject))


def record_alone(database: Database, actor: str, action: str, subject: str) -> None:
    """Adds an entry for an act that has no transaction, such as an export."""
    with database.begin() as db:
        record(db, actor, action, subject)
