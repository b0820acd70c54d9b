"""Webhook messages, each stored in the transaction of the change that it reports."""

import json
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Mapped, Session, mapped_column

from common.ids import new_id
from common.times import now, timestamp
from storage.database import Database, Table
from storage.encryption import SealedText


class Message(Table):
    __tablename__ = "outbox"

    id: Mapped[str] = mapped_column(primary_key=True)
    type: Mapped[str]
    subject: Mapped[str] = mapped_column(index=True)
    body: Mapped[str] = mapped_column(SealedText)  # it holds notes and metadata
    attempts: Mapped[int]
    due_at: Mapped[datetime] = mapped_column(index=True)
    last_fault: Mapped[str | None]


def post(db: Session, kind: str, subject: str, **data: object) -> None:
    """Queues a webhook, which is sent if the transaction commits."""
    body = json.dumps(
        {"type": kind, "timestamp": timestamp(now()), "data": {"id": subject, **data}}
    )
    db.add(
        Message(id=new_id("msg"), type=kind, subject=subject, body=body, attempts=0, due_at=now())
    )


def waiting(database: Database) -> list[Message]:
    """The messages that are not delivered yet, in the order of their next tries."""
    with database() as db:
        return list(db.scalars(select(Message).order_by(Message.due_at)))
