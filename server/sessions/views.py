"""Sessions and lists as the API and the command line show them."""

from datetime import datetime
from typing import Generic, TypeVar

from pydantic import BaseModel

from common.times import now, timestamp
from detector.checks.fusion import Outcome
from profiles.tables import Status
from server.sessions import consent
from server.sessions.first_contact import why_not_enrol
from server.sessions.journal import is_overdue
from server.sessions.store import ends_at
from server.tables import AuditEntry, CallSession, Liveness, State
from streaming.events import Verdict
from streaming.verdict.tally import Reason, Result

View = TypeVar("View", bound=BaseModel)


class Listing(BaseModel, Generic[View]):
    data: list[View]
    next_cursor: str | None


class Consent(BaseModel):
    at: str
    statement: str
    via: str


class Decision(BaseModel):
    outcome: str
    note: str | None
    by: str
    at: str


class CallersView(BaseModel):
    """For a caller who may not see scores."""

    id: str
    state: State
    created_at: str
    expires_at: str
    server_time: str
    consent_statement: str
    liveness: Liveness | None

    @classmethod
    def for_caller(cls, session: CallSession) -> "CallersView":
        return CallersView(
            id=session.id,
            state="expired" if is_overdue(session) else session.state,
            created_at=timestamp(session.created_at),
            expires_at=timestamp(session.expires_at),
            server_time=timestamp(now()),
            consent_statement=consent.statement(session),
            liveness=session.liveness,
        )


class ScoredView(CallersView):
    """For a caller who may. What staff wrote about the session stays hidden from them."""

    verdict: Verdict
    score: float | None
    checks: dict[str, Outcome]
    speech_seconds: float
    speech_needed: float
    min_speech_seconds: float
    reason: Reason | None
    next_step: str | None

    @classmethod
    def with_scores(cls, session: CallSession, result: Result) -> "ScoredView":
        return ScoredView(
            **dict(cls.for_caller(session)),
            **dict(result),
            min_speech_seconds=session.min_speech_seconds,
        )


class SessionView(ScoredView):
    reference: str | None
    metadata: dict[str, str]
    ends_at: str | None
    ended_at: str | None
    tokens_issued_at: str | None
    profile_id: str | None
    profile_name: str | None
    person_erased: bool
    first_contact: bool
    has_portrait: bool
    enrolled_as: str | None
    enrolled_status: Status | None
    cannot_enrol: str | None
    consent: Consent | None
    decision: Decision | None
    decisions: list[Decision]

    @classmethod
    def of(cls, session: CallSession, result: Result) -> "SessionView":
        return cls(
            **dict(cls.with_scores(session, result)),
            reference=session.reference,
            metadata=session.labels,
            ends_at=_timestamp_of(ends_at(session)),
            ended_at=_timestamp_of(session.ended_at),
            tokens_issued_at=_timestamp_of(session.tokens_issued_at),
            profile_id=session.profile_id,
            profile_name=session.profile.name if session.profile else None,
            person_erased=session.is_person_erased,
            first_contact=session.is_first_contact,
            has_portrait=session.has_portrait,
            enrolled_as=session.enrolled_as,
            enrolled_status=session.enrolled.status if session.enrolled else None,
            cannot_enrol=why_not_enrol(session),
            consent=Consent(**session.consent) if session.consent else None,
            decision=Decision(**session.decision) if session.decision else None,
            decisions=[Decision(**made) for made in session.decisions],
        )


class SessionDetail(SessionView):
    if_ended_now: Reason | None
    can_act: bool


class Tokens(BaseModel):
    caller_token: str
    agent_token: str
    viewer_token: str
    caller_url: str
    agent_url: str
    viewer_url: str
    tokens_issued_at: str | None


class ViewerLink(BaseModel):
    viewer_token: str
    viewer_url: str
    expires_at: str


class NewSession(SessionView, Tokens):
    pass


class AuditView(BaseModel):
    id: str
    at: str
    actor: str
    action: str
    subject: str

    @classmethod
    def of(cls, entry: AuditEntry) -> "AuditView":
        at = timestamp(entry.created_at)
        return cls(
            id=entry.id, at=at, actor=entry.actor, action=entry.action, subject=entry.subject
        )


def _timestamp_of(time: datetime | None) -> str | None:
    return timestamp(time) if time else None
