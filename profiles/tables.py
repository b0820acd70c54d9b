"""How a person is stored."""

from datetime import datetime
from typing import Any, Literal

from sqlalchemy import JSON, Double, ForeignKey, String
from sqlalchemy.orm import Mapped, mapped_column

from storage.database import Table
from storage.encryption import Sealed, SealedJson, SealedText
from storage.paging import Listed

Status = Literal["processing", "ready", "failed", "suspended"]
AdditionStatus = Literal["processing", "added", "refused", "taken_out"]
UNFITTED = ""  # the `checkpoint` of a profile that lost clips, until it is fitted again


class UploadJob(Table):
    """The columns of a row that is also a job, for as long as `pending_since` is set."""

    __abstract__ = True

    id: Mapped[str] = mapped_column(primary_key=True)
    pending_since: Mapped[datetime | None] = mapped_column(index=True)
    progress: Mapped[float] = mapped_column(Double)
    upload_names: Mapped[list[str]] = mapped_column(SealedJson)  # they often name the person
    upload_seen_at: Mapped[datetime | None]  # by the machine that holds it, if there is one
    attempts: Mapped[int]
    leased_until: Mapped[datetime | None]
    error: Mapped[dict[str, str] | None] = mapped_column(SealedJson)  # which names a file

    def end_job(self, error: dict[str, str] | None) -> None:
        self.pending_since = self.leased_until = self.upload_seen_at = None
        self.error = error


class Profile(Listed, UploadJob):
    """An enrolled person. `created_at` is also the time of consent."""

    __tablename__ = "profiles"

    name: Mapped[str] = mapped_column(SealedText, index=True)
    case_reference: Mapped[str | None] = mapped_column(index=True)  # the API's `reference`
    status: Mapped[Status] = mapped_column(String)
    consent_statement: Mapped[str]
    consent_via: Mapped[str]
    enrolments: Mapped[list[dict[str, Any]]] = mapped_column(JSON)  # each an `Origin`
    # How many clips each of the last additions brought. Earlier versions did not record it.
    addition_sizes: Mapped[list[int]] = mapped_column(JSON, default=list)
    features_version: Mapped[int | None]  # the oldest among its clips
    last_used_at: Mapped[datetime] = mapped_column(index=True)

    # While footage waits, the row is also its job, and `pending` is where the footage came from.
    pending: Mapped[dict[str, Any] | None] = mapped_column(JSON(none_as_null=True))

    speech_seconds: Mapped[float | None] = mapped_column(Double)
    checkpoint: Mapped[str | None]
    basis: Mapped[str | None]
    reference: Mapped[bytes | None] = mapped_column(Sealed, deferred=True)
    survey: Mapped[dict[str, Any] | None] = mapped_column(JSON(none_as_null=True))  # a `Survey`
    duplicates: Mapped[list[dict[str, str]] | None] = mapped_column(JSON(none_as_null=True))

    @property
    def pending_call(self) -> str | None:
        """The session whose call waits to be added."""
        return (self.pending or {}).get("session_id")

    def end_job(self, error: dict[str, str] | None) -> None:
        super().end_job(error)
        self.pending = None
        self.upload_names = []


class Fit(Table):
    """A profile's reference for a checkpoint other than its last, or the job of making it."""

    __tablename__ = "fits"

    profile_id: Mapped[str] = mapped_column(
        ForeignKey("profiles.id", ondelete="CASCADE"), primary_key=True
    )
    checkpoint: Mapped[str] = mapped_column(primary_key=True)
    asked_at: Mapped[datetime | None] = mapped_column(index=True)
    leased_until: Mapped[datetime | None]
    failures: Mapped[int]
    reference: Mapped[bytes | None] = mapped_column(Sealed)


class CallAddition(Table):
    """A call that staff asked to add to a profile, and what came of that."""

    __tablename__ = "call_additions"

    session_id: Mapped[str] = mapped_column(primary_key=True)  # the session may be erased first
    profile_id: Mapped[str] = mapped_column(
        ForeignKey("profiles.id", ondelete="CASCADE"), index=True
    )
    status: Mapped[AdditionStatus] = mapped_column(String)
    error: Mapped[dict[str, str] | None] = mapped_column(JSON(none_as_null=True))
    features: Mapped[bytes | None] = mapped_column(Sealed, deferred=True)  # only while it waits


class Clip(Table):
    """The features of one video or call, from which the profile can be fitted again."""

    __tablename__ = "clips"

    profile_id: Mapped[str] = mapped_column(
        ForeignKey("profiles.id", ondelete="CASCADE"), primary_key=True
    )
    position: Mapped[int] = mapped_column(primary_key=True)
    features: Mapped[bytes] = mapped_column(Sealed)
    features_version: Mapped[int]
