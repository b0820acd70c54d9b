"""How a person is stored."""

from datetime import datetime
from typing import Literal

from sqlalchemy import JSON, Double, ForeignKey, String
from sqlalchemy.orm import Mapped, mapped_column

from profiles.database import Table

Status = Literal["processing", "ready", "failed"]


class Profile(Table):
    __tablename__ = "profiles"

    id: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(index=True)
    status: Mapped[Status] = mapped_column(String, index=True)
    created_at: Mapped[datetime]  # and the time of consent, without which no row is made
    consent_statement: Mapped[str]
    consent_via: Mapped[str]

    # While it is processing, the row is also the enrolment job.
    progress: Mapped[float] = mapped_column(Double)
    upload_names: Mapped[list[str]] = mapped_column(JSON)
    attempts: Mapped[int]
    leased_until: Mapped[datetime | None]
    error: Mapped[dict[str, str] | None] = mapped_column(JSON)

    speech_seconds: Mapped[float | None] = mapped_column(Double)
    checkpoint: Mapped[str | None]
    basis: Mapped[str | None]
    reference: Mapped[bytes | None] = mapped_column(deferred=True)


class Clip(Table):
    """The features of one enrolment video, from which the profile can be fitted again."""

    __tablename__ = "clips"

    profile_id: Mapped[str] = mapped_column(
        ForeignKey(Profile.id, ondelete="CASCADE"), primary_key=True
    )
    position: Mapped[int] = mapped_column(primary_key=True)
    features: Mapped[bytes]
