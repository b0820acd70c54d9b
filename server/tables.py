"""How sessions, their events and credentials are stored."""

from datetime import datetime
from typing import Any, Literal

from sqlalchemy import JSON, ForeignKey, String
from sqlalchemy.orm import Mapped, mapped_column, relationship

from profiles.database import Table
from profiles.tables import Profile

State = Literal["created", "live", "completed"]
Role = Literal["key", "caller", "viewer"]


class CallSession(Table):
    __tablename__ = "sessions"

    id: Mapped[str] = mapped_column(primary_key=True)
    # The record of a call outlives the deletion of its person.
    profile_id: Mapped[str | None] = mapped_column(
        ForeignKey(Profile.id, ondelete="SET NULL"), index=True
    )
    state: Mapped[State] = mapped_column(String, index=True)
    show_score_to_caller: Mapped[bool]
    created_at: Mapped[datetime]
    first_media_at: Mapped[datetime | None]
    last_event_at: Mapped[datetime | None]
    last_seq: Mapped[int]
    # Set while media is scored. Found set without a call, it means that the server gave out.
    is_on_call: Mapped[bool]
    # Fixed on completion, so that later rules never rewrite a verdict that was given.
    result: Mapped[dict[str, Any] | None] = mapped_column(JSON)

    profile: Mapped[Profile | None] = relationship(lazy="joined")


class Event(Table):
    __tablename__ = "events"

    session_id: Mapped[str] = mapped_column(
        ForeignKey(CallSession.id, ondelete="CASCADE"), primary_key=True
    )
    seq: Mapped[int] = mapped_column(primary_key=True)
    body: Mapped[dict[str, Any]] = mapped_column(JSON)


class Credential(Table):
    __tablename__ = "credentials"

    digest: Mapped[str] = mapped_column(primary_key=True)
    role: Mapped[Role] = mapped_column(String)
    session_id: Mapped[str | None] = mapped_column(
        ForeignKey(CallSession.id, ondelete="CASCADE"), index=True
    )
    expires_at: Mapped[datetime | None] = mapped_column(index=True)
