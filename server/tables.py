"""How sessions and credentials are stored."""

from datetime import datetime
from typing import Any, Literal

from sqlalchemy import JSON, ColumnElement, Double, ForeignKey, Index, String, text
from sqlalchemy.orm import Mapped, mapped_column, relationship

from profiles.tables import CallAddition, Profile, UploadJob
from storage.database import Table
from storage.encryption import Sealed, SealedJson, SealedText
from storage.paging import Listed
from streaming.events import ChallengeKind, Point, Verdict
from streaming.verdict.result import NextStep

State = Literal["created", "live", "completed", "expired", "cancelled"]
StaffRole = Literal["admin", "agent"]
KeyRole = Literal[StaffRole, "reviewer", "monitor"]
# A session's agent token has a role of its own, as it must not do all that an agent's key does.
Role = Literal[KeyRole, "session_agent", "viewer", "caller", "invitee", "sign_in"]
DecisionOutcome = Literal["approve", "reject", "escalate"]
Liveness = Literal["challenge", "attested"]
EvidenceLevel = Literal["none", "stills", "recording"]
MediaSource = Literal["call", "recording"]
RecordingStatus = Literal["processing", "scored", "failed", "cancelled"]

ENDED: tuple[State, ...] = ("completed", "expired", "cancelled")

_FILTERED_BY = "state", "verdict", "profile_id", "reference", "reason_code", "next_step", "outcome"


def _belongs_to(parent: str, on_delete: str = "CASCADE") -> ForeignKey:
    return ForeignKey(f"{parent}.id", ondelete=on_delete)


def _index_of_the_erased(column: str) -> Index:
    only = text("erased_profile_id IS NOT NULL")
    return Index(f"ix_erased_sessions_{column}", column, sqlite_where=only, postgresql_where=only)


class Recording(UploadJob):
    """A file that was uploaded in place of a session's call, and the job of scoring it."""

    __tablename__ = "recordings"

    id: Mapped[str] = mapped_column(_belongs_to("sessions"), primary_key=True)  # the session's
    status: Mapped[RecordingStatus] = mapped_column(String)
    uploaded_at: Mapped[datetime]  # also the time of consent
    uploaded_by: Mapped[str]
    sha256: Mapped[str | None] = mapped_column(SealedText)  # until the person is erased


class CallSession(Listed, Table):
    __tablename__ = "sessions"
    __table_args__ = (
        *(Index(f"ix_sessions_{column}", column, "created_at") for column in _FILTERED_BY),
        *map(_index_of_the_erased, ("erased_profile_id", "created_at")),
    )

    # The record of a call outlives the erasure of its person.
    profile_id: Mapped[str | None] = mapped_column(_belongs_to("profiles", "SET NULL"))
    is_first_contact: Mapped[bool]
    portrait: Mapped[bytes | None] = mapped_column(Sealed)  # its embedding, until the call ends
    has_portrait: Mapped[bool]
    enrolled_as: Mapped[str | None] = mapped_column(_belongs_to("profiles", "SET NULL"), index=True)
    # The name of that profile. It still ties the call to its person if a failed profile is removed.
    enrolment_name: Mapped[str | None] = mapped_column(SealedText, index=True)
    # Takes the place of either id when the person is erased, so that their sessions can be found.
    erased_profile_id: Mapped[str | None]

    reference: Mapped[str | None]
    folded_reference: Mapped[str | None]  # what a search looks at
    labels: Mapped[dict[str, str]] = mapped_column(SealedJson)  # the API's `metadata`
    show_score_to_caller: Mapped[bool]
    min_speech_seconds: Mapped[float] = mapped_column(Double)
    # None for a session that ended before mien had this field.
    liveness: Mapped[Liveness | None] = mapped_column(String)
    is_meeting: Mapped[bool]
    evidence: Mapped[EvidenceLevel] = mapped_column(String, default="none")
    has_lost_evidence: Mapped[bool] = mapped_column(default=False)
    chosen_point: Mapped[dict[str, Any] | None] = mapped_column(JSON)  # before the first media
    is_unattended: Mapped[bool] = mapped_column(default=False)
    return_url: Mapped[str | None] = mapped_column(SealedText)
    asks_for_id: Mapped[bool] = mapped_column(default=False)
    enrol_as: Mapped[str | None] = mapped_column(SealedText)
    created_by: Mapped[str | None]  # the name of the key, which vouches for that enrolment
    language: Mapped[str | None]  # as it was asked for
    shown_language: Mapped[str | None]  # of the consent, if the caller's page named one
    challenge_kind: Mapped[ChallengeKind | None] = mapped_column(String)
    keeps_face_print: Mapped[bool] = mapped_column(default=False)
    duplicates: Mapped[list[dict[str, str]] | None] = mapped_column(JSON(none_as_null=True))
    consent: Mapped[dict[str, str] | None] = mapped_column(JSON)
    keeps_features: Mapped[bool]  # for a day, as its consent statement then says
    kept_seconds: Mapped[int]  # of features, for adding the call to its profile
    idempotency_key: Mapped[str | None] = mapped_column(index=True, unique=True)
    request_digest: Mapped[str] = mapped_column(SealedText)  # it would confirm guessed metadata
    tokens_issued_at: Mapped[datetime | None]

    state: Mapped[State] = mapped_column(String)
    expires_at: Mapped[datetime]
    first_media_at: Mapped[datetime | None]
    last_event_at: Mapped[datetime | None]
    ended_at: Mapped[datetime | None] = mapped_column(index=True)
    last_seq: Mapped[int]
    # Set while media is scored. Found set without a call, it means that the server gave out.
    is_on_call: Mapped[bool]

    # `suspect` from the first suspicion on; any other is written at the end.
    verdict: Mapped[Verdict | None] = mapped_column(String)
    # Fixed at the end, so that later rules and models never rewrite what was found.
    result: Mapped[dict[str, Any] | None] = mapped_column(JSON)
    grounds: Mapped[dict[str, Any] | None] = mapped_column(JSON, deferred=True)
    decisions: Mapped[list[dict[str, Any]]] = mapped_column(SealedJson)  # oldest first
    # Copied from the result and the latest decision, so that the database can filter by them.
    reason_code: Mapped[str | None]
    next_step: Mapped[NextStep | None] = mapped_column(String)
    outcome: Mapped[DecisionOutcome | None] = mapped_column(String)

    profile: Mapped[Profile | None] = relationship(foreign_keys=profile_id, lazy="joined")
    enrolled: Mapped[Profile | None] = relationship(foreign_keys=enrolled_as, lazy="joined")
    addition: Mapped[CallAddition | None] = relationship(
        primaryjoin="CallSession.id == foreign(CallAddition.session_id)",
        lazy="joined",
        viewonly=True,
    )
    # The last upload. One that failed is dropped if a call follows.
    recording: Mapped[Recording | None] = relationship(lazy="joined", cascade="all, delete-orphan")

    @property
    def source(self) -> MediaSource:
        return "recording" if self.recording else "call"

    @property
    def awaits_recording(self) -> bool:
        """Whether an upload waits to be scored, or is being scored."""
        return self.recording is not None and self.recording.status == "processing"

    @property
    def point(self) -> Point | None:
        return Point(**self.chosen_point) if self.chosen_point else None

    @property
    def is_person_erased(self) -> bool:
        return self.erased_profile_id is not None

    @property
    def decision(self) -> dict[str, Any] | None:
        """The latest."""
        return self.decisions[-1] if self.decisions else None

    @classmethod
    def of(cls, profile_id: str) -> ColumnElement[bool]:
        """A person's sessions, the first contact that made their profile included."""
        return (cls.profile_id == profile_id) | (cls.enrolled_as == profile_id)


class Event(Table):
    __tablename__ = "events"

    session_id: Mapped[str] = mapped_column(_belongs_to("sessions"), primary_key=True)
    seq: Mapped[int] = mapped_column(primary_key=True)
    body: Mapped[dict[str, Any]] = mapped_column(JSON)


class Trace(Table):
    """What is kept of one second of a call, beside its event."""

    __tablename__ = "traces"

    session_id: Mapped[str] = mapped_column(_belongs_to("sessions"), primary_key=True)
    seq: Mapped[int] = mapped_column(primary_key=True)
    connection: Mapped[int]  # the `seq` at which it began
    fingerprint: Mapped[bytes | None] = mapped_column(Sealed)  # to know a replay of it
    features: Mapped[bytes | None] = mapped_column(Sealed)  # to enrol from, or to add
    features_until: Mapped[datetime | None] = mapped_column(index=True)


class Credential(Listed, Table):
    __tablename__ = "credentials"

    digest: Mapped[str] = mapped_column(index=True, unique=True)
    role: Mapped[Role] = mapped_column(String)
    name: Mapped[str]
    subject: Mapped[str | None] = mapped_column(index=True)  # the session or link that it serves
    issued_by: Mapped[str | None]  # the id of a key whose revocation also ends this token
    expires_at: Mapped[datetime | None] = mapped_column(index=True)


class RetiredKey(Table):
    """The public key of an earlier secret, by which the reports of its time are verified."""

    __tablename__ = "retired_keys"

    public_key: Mapped[str] = mapped_column(primary_key=True)  # in base64
    retired_at: Mapped[datetime]


class Lease(Table):
    """`until` has no index, so that renewing it touches none."""

    __tablename__ = "leases"
    __table_args__ = ({"info": {"is_transient": True}},)

    name: Mapped[str] = mapped_column(primary_key=True)
    replica: Mapped[str]
    until: Mapped[datetime]
