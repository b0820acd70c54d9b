"""Sessions and lists as the API and the command line show them."""

from datetime import datetime
from typing import Generic, Self, TypeVar

from pydantic import BaseModel, Field, computed_field

from common.times import now, timestamp
from profiles.duplicates import Duplicate
from profiles.tables import AdditionStatus, CallAddition, Status
from server.sessions import consent
from server.sessions.enrolling.addition import why_not_add
from server.sessions.enrolling.first_contact import why_not_enrol
from server.sessions.events import Timestamp
from server.sessions.journal import is_overdue
from server.sessions.store import ends_at
from server.sessions.unattended import challenge_kinds
from server.tables import (
    CallSession,
    DecisionOutcome,
    EvidenceLevel,
    Liveness,
    MediaSource,
    Recording,
    RecordingStatus,
    State,
)
from storage.audit import AuditEntry
from streaming.events import ChallengeKind
from streaming.verdict.tally import Reason, Result
from streaming.wording import CHECKS

View = TypeVar("View")

SOURCE = "`recording` if a file was uploaded in place of a call. A recording proves no liveness."
DUPLICATES = "Earlier records with the same face or video. A likeness alone refuses nothing."
EVIDENCE_LOST = "Some of the evidence that it promised could not be kept, or is cut short."
MEETING = "Whether the picture may hold several people, of whom one is checked."


class Listing(BaseModel, Generic[View]):
    """One page of a list."""

    data: list[View]
    next_cursor: str | None = Field(description="The next page's `cursor`. Null on the last page.")


class Consent(BaseModel):
    """The record that a person agreed to be measured."""

    at: Timestamp
    statement: str = Field(description="The words that they agreed to.")
    via: str = Field(
        description="For a session: `caller`, `attested` or `enrolment`. For a profile: `link` if "
        "the person gave it, and `api` or `cli` if staff attested it."
    )


class Decision(BaseModel):
    """What a person decided about a completed session. It never changes the verdict."""

    outcome: DecisionOutcome
    note: str | None
    by: str = Field(description="The name of the key or link that made it.")
    at: Timestamp


class EnrolmentError(BaseModel):
    """Why videos, a call or a recording were refused."""

    code: str = Field(description="An error code, or a hint's code such as `no_face`.")
    message: str


class AddedCall(BaseModel):
    """What came of adding a call to its profile."""

    status: AdditionStatus
    error: EnrolmentError | None = Field(description="If it was `refused`.")

    @classmethod
    def of(cls, call: CallAddition) -> "AddedCall":
        return cls.model_validate(call, from_attributes=True)


class RecordingView(BaseModel):
    """A file that was uploaded in place of a call. The file itself is deleted when its job ends."""

    status: RecordingStatus = Field(
        description="`processing` while it waits or is being scored. Once it is `scored`, the "
        "session is completed. After `failed`, the session takes another upload or a call."
    )
    progress: float = Field(description="The share that is scored, from 0 to 1.")
    error: EnrolmentError | None = Field(description="If it `failed`.")
    name: str | None = Field(description="The file's name. Null once the person is erased.")
    sha256: str | None = Field(description="Of the file, in hex. Null once the person is erased.")
    uploaded_at: Timestamp
    uploaded_by: str = Field(description="The name of the key that sent it and attested consent.")

    @classmethod
    def of(cls, recording: Recording) -> "RecordingView":
        return cls(
            status=recording.status,
            progress=recording.progress,
            error=EnrolmentError(**recording.error) if recording.error else None,
            name=next(iter(recording.upload_names), None),
            sha256=recording.sha256,
            uploaded_at=timestamp(recording.uploaded_at),
            uploaded_by=recording.uploaded_by,
        )


class CallersView(BaseModel):
    """A session as a caller sees it, unless it has `show_score_to_caller`."""

    id: str
    state: State = Field(
        description="`live` from the first media. `completed` on request, 60 s after the caller "
        "left, or after two hours. `expired` if nobody called. `cancelled` on request, or when its "
        "profile is erased or suspended, or has clips taken out in mid-call. With a recording it "
        "is never `live`: it stays `created` until that is scored."
    )
    created_at: Timestamp
    expires_at: Timestamp = Field(description="When it expires if nobody has called.")
    server_time: Timestamp = Field(description="The server's clock, to tell the age of an event.")
    consent_statement: str = Field(description="What the caller must agree to.")
    liveness: Liveness | None = Field(description="Null if the session ended under mien 0.1.0.")
    meeting: bool = Field(description=MEETING)
    evidence: EvidenceLevel = Field(description="What is kept of its pictures and sound.")
    language: str | None = Field(description="As it was asked for.")
    challenge_kinds: list[ChallengeKind] = Field(
        description="What mien asks for, and then any other kind that the caller may have instead."
    )
    unattended: bool
    return_url: str | None
    ask_for_id: bool
    has_portrait: bool = Field(description="It was given an ID portrait.")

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
            meeting=session.is_meeting,
            evidence=session.evidence,
            language=session.language,
            challenge_kinds=list(challenge_kinds(session)),
            unattended=session.is_unattended,
            return_url=session.return_url,
            ask_for_id=session.asks_for_id,
            has_portrait=session.has_portrait,
        )


class _Scored(Result, CallersView):
    min_speech_seconds: float = Field(description="Seconds of scored speech that `genuine` needs.")

    @classmethod
    def with_scores(cls, session: CallSession, result: Result) -> Self:
        return cls(
            **dict(CallersView.for_caller(session)),
            **dict(result),
            min_speech_seconds=session.min_speech_seconds,
        )


class ScoredView(_Scored):
    """A session as a caller sees it with `show_score_to_caller`: without what staff wrote."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def check_titles(self) -> dict[str, str]:
        """Each check's title for a reader, by its name."""
        return {name: words.title for name, words in CHECKS.items()}


class SessionView(_Scored):
    """One identity check.

    Until it is completed, `verdict` is the rolling one, which lapses to `inconclusive` after 3 s
    without an event. `score`, from 0 to 1, and `checks` cover all the speech that was scored.
    """

    reference: str | None = Field(description="Your own id for it, such as a case number.")
    metadata: dict[str, str] = Field(description="Your own pairs of strings.")
    source: MediaSource = Field(description=SOURCE)
    recording: RecordingView | None = Field(description="If the `source` is `recording`.")
    evidence_lost: bool = Field(description=EVIDENCE_LOST)
    ends_at: Timestamp | None = Field(
        description="While a live session has no caller: when it will complete by itself."
    )
    ended_at: Timestamp | None
    tokens_issued_at: Timestamp | None = Field(description="Changes when the tokens are replaced.")
    profile_id: str | None = Field(description="Null on a first contact, and after an erasure.")
    profile_name: str | None
    person_erased: bool
    first_contact: bool = Field(description="It was made without a profile to compare with.")
    duplicates: list[Duplicate] = Field(description=DUPLICATES)
    shown_language: str | None = Field(description="Of mien's page, once the caller has agreed.")
    enrol_as: str | None
    enrolled_as: str | None = Field(description="The id of the profile that was made from it.")
    enrolled_status: Status | None = Field(description="The status of that profile.")
    cannot_enrol: str | None = Field(description="Why it cannot become a profile. Null if it can.")
    addition: AddedCall | None = Field(description="Once staff have asked to add it.")
    cannot_add: str | None = Field(description="Why it cannot be added now. Null if it can.")
    consent: Consent | None
    decision: Decision | None = Field(description="The latest.")
    decisions: list[Decision] = Field(description="All of them, oldest first.")

    @classmethod
    def of(cls, session: CallSession, result: Result) -> "SessionView":
        return cls(
            **dict(_Scored.with_scores(session, result)),
            reference=session.reference,
            metadata=session.labels,
            source=session.source,
            recording=RecordingView.of(session.recording) if session.recording else None,
            evidence_lost=session.has_lost_evidence,
            ends_at=_timestamp_of(ends_at(session)),
            ended_at=_timestamp_of(session.ended_at),
            tokens_issued_at=_timestamp_of(session.tokens_issued_at),
            profile_id=session.profile_id,
            profile_name=session.profile.name if session.profile else None,
            person_erased=session.is_person_erased,
            first_contact=session.is_first_contact,
            duplicates=[Duplicate.model_validate(x) for x in session.duplicates or ()],
            shown_language=session.shown_language,
            enrol_as=session.enrol_as,
            enrolled_as=session.enrolled_as,
            enrolled_status=session.enrolled.status if session.enrolled else None,
            cannot_enrol=why_not_enrol(session),
            addition=AddedCall.of(session.addition) if session.addition else None,
            cannot_add=why_not_add(session),
            consent=Consent(**session.consent) if session.consent else None,
            decision=Decision(**session.decision) if session.decision else None,
            decisions=[Decision(**made) for made in session.decisions],
        )


class SessionDetail(SessionView, ScoredView):
    """One session, with what a page needs to show it."""

    if_ended_now: Reason | None = Field(description="The `reason` that a live call would end with.")
    can_act: bool = Field(description="Whether the key or token that asked may end and decide it.")


class Tokens(BaseModel):
    """A session's tokens, and the links to mien's own pages that carry them."""

    caller_token: str = Field(description="To consent, publish, listen, and get hints and digits.")
    agent_token: str = Field(description="To watch, talk, challenge, end and decide.")
    viewer_token: str = Field(description="Only to watch and read.")
    caller_url: str
    agent_url: str
    viewer_url: str
    tokens_issued_at: Timestamp | None


class ViewerLink(BaseModel):
    """One more token that only watches and reads, and its link."""

    viewer_token: str
    viewer_url: str
    expires_at: Timestamp


class NewSession(SessionView, Tokens):
    """A session with its tokens, which cannot be read again later."""


class AuditView(BaseModel):
    """One entry of the audit log."""

    id: str
    at: Timestamp
    actor: str = Field(description="The name of the key, link or command that acted.")
    action: str = Field(description="What it did, such as `session.create`.")
    subject: str = Field(description="The id of what it acted on.")

    @classmethod
    def of(cls, entry: AuditEntry) -> "AuditView":
        at = timestamp(entry.created_at)
        return cls(
            id=entry.id, at=at, actor=entry.actor, action=entry.action, subject=entry.subject
        )


def _timestamp_of(time: datetime | None) -> str | None:
    return timestamp(time) if time else None
