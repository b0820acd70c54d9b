"""Webhook messages, each stored in the transaction of the change that it reports."""

import json
from datetime import datetime

from sqlalchemy.orm import Mapped, Session, mapped_column

from common.ids import new_id
from common.times import now, timestamp
from profiles.tables import Profile
from storage.database import Table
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
    body = json.dumps(
        {"type": kind, "timestamp": timestamp(now()), "data": {"id": subject, **data}}
    )
    db.add(
        Message(id=new_id("msg"), type=kind, subject=subject, body=body, attempts=0, due_at=now())
    )


def post_profile(db: Session, happening: str, profile: Profile) -> None:
    code = profile.error["code"] if profile.error else None
    post(db, f"profile.{happening}", profile.id, status=profile.status, error_code=code)
