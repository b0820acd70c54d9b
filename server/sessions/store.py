"""How a session is asked for, searched, read and deleted, within a service's transaction."""

import hashlib
import json
from datetime import datetime, timedelta
from typing import Annotated, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    Field,
    HttpUrl,
    StringConstraints,
    ValidationInfo,
    field_validator,
)
from sqlalchemy import ColumnElement, delete, false, func, or_
from sqlalchemy.orm import Session

from common.ids import new_id
from common.times import now
from profiles.consent import MAX_REFERENCE_LENGTH
from profiles.duplicates import forget_prints
from profiles.names import checked_name, tidy
from profiles.tables import CallAddition, Profile
from server.languages.catalogues import LanguageTag
from server.sessions import journal
from server.sessions.lifecycle import LONGEST_CALL, RECONNECT_GRACE
from server.tables import (
    CallSession,
    Credential,
    DecisionOutcome,
    EvidenceLevel,
    Liveness,
    MediaSource,
    State,
)
from storage import audit
from storage.evidence import erase_evidence
from storage.outbox import Message
from storage.paging import DateFilter, ids_matching, is_among, searchable
from streaming.events import ChallengeKind, Verdict
from streaming.hints import HintCode
from streaming.verdict.result import REASON_CODES, NextStep
from streaming.verdict.tally import MIN_SPEECH_TO_ACCUSE, Reason, Result

SCORE_LIFETIME = timedelta(seconds=3)
DAY_SECONDS = 86_400

_NOT_SCORED = Reason(code=HintCode.NO_MEDIA.value, message="The recording has not been scored.")

CaseReference = Annotated[
    str | None, Field(max_length=MAX_REFERENCE_LENGTH, description="Your own id for it.")
]
_FIRST_FIELDS = {
    "profile_id",
    "reference",
    "metadata",
    "expires_in",
    "min_speech_seconds",
    "consent_attested",
    "show_score_to_caller",
}
_Key = Annotated[str, StringConstraints(max_length=40)]
_Value = Annotated[str, StringConstraints(max_length=500)]


class SessionRequest(BaseModel, extra="forbid"):
    profile_id: str | None = Field(
        default=None, description="Without one it is a first contact, which never ends `genuine`."
    )
    reference: CaseReference = None
    metadata: dict[_Key, _Value] = Field(
        default={}, max_length=50, description="Your own pairs, with keys of up to 40 characters."
    )
    expires_in: int = Field(
        default=DAY_SECONDS, ge=1, le=30 * DAY_SECONDS, description="Seconds, if nobody calls."
    )
    min_speech_seconds: float = Field(
        default=MIN_SPEECH_TO_ACCUSE,
        ge=MIN_SPEECH_TO_ACCUSE,  # no call passes on less speech than it would take to accuse it
        le=600,
        description="Seconds of scored speech without which it cannot end `genuine`.",
    )
    consent_attested: bool = Field(
        default=False, description="You state that the caller agreed to `consent_statement`."
    )
    show_score_to_caller: bool = Field(default=False, description="Scores help a forger to adapt.")
    liveness: Liveness = Field(
        default="challenge",
        description="With `challenge`, nothing is `genuine` until a challenge passes. With "
        "`attested`, you state that you know in another way that the caller is live, and a "
        "recording can end `genuine`.",
    )
    keep_measurements: bool = Field(
        default=True,
        description="Keep the call's measurements for a day, so that it can become a profile or be "
        "added to one. `consent_statement` says so. A meeting's are never kept.",
    )
    meeting: bool = Field(
        default=False,
        description="The picture may hold several people, and the sound several voices. mien "
        "follows one face, and scores only that person's speech.",
    )

    evidence: EvidenceLevel = Field(
        default="none",
        description="`stills` keeps some frames of the call and the ID portrait. `recording` also "
        "keeps both sides of the call. The caller must agree to that, and an enrolment's consent "
        "does not cover it.",
    )

    language: LanguageTag = None
    challenge: ChallengeKind | None = Field(
        default=None,
        description="The only kind to ask. Without it: digits, or movements where the caller's "
        "language is not English. An unattended caller who cannot do one gets the other.",
    )
    unattended: bool = Field(
        default=False,
        description="mien's page leads the caller through the check, and the session completes by "
        "itself once a challenge has passed.",
    )
    return_url: Annotated[
        HttpUrl | None, Field(description="Where the caller goes at the end.")
    ] = None
    ask_for_id: bool = Field(
        default=False,
        description="The caller must first send a photo of their ID, as the portrait. Nothing "
        "checks the document. For an unattended first contact.",
    )
    enrol_as: str | None = Field(
        default=None,
        description="Make a profile with this name if every check passes and the face is new. Your "
        "key vouches for it. For an unattended first contact.",
    )

    @field_validator("unattended")
    @classmethod
    def _can_prove_itself(cls, is_on: bool, info: ValidationInfo) -> bool:
        if is_on and (info.data.get("meeting") or info.data.get("liveness") == "attested"):
            raise ValueError("cannot go with `meeting` or with attested `liveness`")
        return is_on

    @field_validator("ask_for_id", "enrol_as")
    @classmethod
    def _of_a_first_contact(cls, value: object, info: ValidationInfo) -> object:
        is_given = value not in (None, False)
        if is_given and (info.data.get("profile_id") or not info.data.get("unattended")):
            raise ValueError("is only for an `unattended` session without `profile_id`")
        if is_given and info.field_name == "enrol_as" and not info.data.get("keep_measurements"):
            raise ValueError("needs `keep_measurements`")
        return value

    @field_validator("evidence")
    @classmethod
    def _of_one_person(cls, level: EvidenceLevel, info: ValidationInfo) -> EvidenceLevel:
        if level != "none" and info.data.get("meeting"):
            raise ValueError('must be "none" for a meeting, whose other people have not agreed')
        return level

    def digest(self) -> str:
        """Stored digests are compared with it, so a field added later counts only if changed."""
        fields = self.model_dump(mode="json", exclude_defaults=True)
        fields |= self.model_dump(include=_FIRST_FIELDS)
        return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()


def _known_reason(code: str) -> str:
    if code not in REASON_CODES:
        raise ValueError("must be the code of a reason, as `GET /v1/reasons` lists them")
    return code


class SessionFilter(DateFilter):
    state: State | None = None
    verdict: Verdict | None = None
    profile_id: str | None = None
    reference: str | None = None
    search: str | None = Field(
        default=None, max_length=200, description="Part of the reference or the name, in any case."
    )
    person_erased: bool | None = None
    source: MediaSource | None = None
    has_duplicates: bool | None = None
    next_step: NextStep | None = None
    reason: Annotated[str, AfterValidator(_known_reason)] | None = Field(
        default=None, description="The code of an ended session's reason."
    )
    decision: Literal[DecisionOutcome, "none", "open"] | None = Field(
        default=None, description="The latest one. `open` is `none` or `escalate`."
    )


def new_session(wanted: SessionRequest, idempotency_key: str | None) -> CallSession:
    return CallSession(
        id=new_id("sess"),
        profile_id=wanted.profile_id,
        is_first_contact=wanted.profile_id is None,
        has_portrait=False,
        reference=wanted.reference,
        folded_reference=searchable(wanted.reference or ""),
        labels=wanted.metadata,
        decisions=[],
        show_score_to_caller=wanted.show_score_to_caller,
        min_speech_seconds=wanted.min_speech_seconds,
        liveness=wanted.liveness,
        is_meeting=wanted.meeting,
        evidence=wanted.evidence,
        language=wanted.language,
        challenge_kind=wanted.challenge,
        is_unattended=wanted.unattended,
        return_url=str(wanted.return_url) if wanted.return_url else None,
        asks_for_id=wanted.ask_for_id,
        enrol_as=None if wanted.enrol_as is None else checked_name(wanted.enrol_as),
        # The sound of a meeting holds the voices of people who have not agreed.
        keeps_features=wanted.keep_measurements and not wanted.meeting,
        kept_seconds=0,
        idempotency_key=idempotency_key,
        request_digest=wanted.digest(),
        state="created",
        expires_at=now() + timedelta(seconds=wanted.expires_in),
        last_seq=0,
        is_on_call=False,
    )


def conditions_of(db: Session, only: SessionFilter) -> list[ColumnElement[bool]]:
    conditions = only.conditions(CallSession)
    equal = {
        CallSession.state: only.state,
        CallSession.verdict: only.verdict,
        CallSession.reference: only.reference,
        CallSession.next_step: only.next_step,
        CallSession.reason_code: only.reason,
    }
    conditions += [column == value for column, value in equal.items() if value is not None]
    if only.decision is not None:
        conditions.append(_is_decided(only.decision))
    if only.profile_id is not None:
        was_theirs = CallSession.erased_profile_id == only.profile_id
        conditions.append(CallSession.of(only.profile_id) | was_theirs)
    if only.person_erased is not None:
        is_erased = CallSession.erased_profile_id.is_not(None)
        conditions.append(is_erased if only.person_erased else ~is_erased)
    if only.has_duplicates is not None:
        conditions.append(CallSession.duplicates.is_not(None) == only.has_duplicates)
    if only.source is not None:
        has_one = CallSession.recording.has()
        conditions.append(has_one if only.source == "recording" else ~has_one)
    if only.search is not None:
        conditions.append(_mentions(db, only.search))
    return conditions


def _is_decided(how: str) -> ColumnElement[bool]:
    outcome = CallSession.outcome
    # Written so, it leaves the database to choose the index of a filter that finds fewer.
    if how == "open":
        return func.coalesce(outcome, "escalate") == "escalate"
    return func.coalesce(outcome, "none") == "none" if how == "none" else outcome == how


def _mentions(db: Session, text: str) -> ColumnElement[bool]:
    """Whether a session's reference or the name of its person holds this text."""
    if not (wanted := searchable(text)):
        return false()
    named = ids_matching(db, Profile, text)
    return or_(
        CallSession.id == text.strip(),
        CallSession.folded_reference.contains(wanted, autoescape=True),
        CallSession.enrolment_name == tidy(text),
        is_among(CallSession.profile_id, named),
        is_among(CallSession.enrolled_as, named),
    )


def erase(db: Session, which: ColumnElement[bool], actor: str) -> int:
    """Deletes sessions with their tokens, waiting webhooks and outcomes. Gives their number."""
    ids = db.scalars(delete(CallSession).where(which).returning(CallSession.id)).all()
    settled = delete(CallAddition).where(CallAddition.status != "processing")
    for session_id in ids:
        db.execute(settled.filter_by(session_id=session_id))
        db.execute(delete(Credential).filter_by(subject=session_id))
        db.execute(delete(Message).filter_by(subject=session_id))
        forget_prints(db, [session_id])
        erase_evidence(db, [session_id])
        audit.record(db, actor, "session.erase", session_id)
    return len(ids)


def result_and_outlook(db: Session, session: CallSession) -> tuple[Result, Reason | None]:
    """The final result or the one so far, and why a live call would not end genuine now."""
    if session.result:
        return Result.model_validate(session.result), None
    tally = journal.fold(db, session.id)
    min_speech = session.min_speech_seconds
    if session.recording:
        return tally.so_far(True, min_speech).model_copy(update={"reason": _NOT_SCORED}), None
    outlook = tally.outlook(min_speech) if session.state == "live" else None
    return tally.so_far(_is_stale(session), min_speech), outlook


def ends_at(session: CallSession) -> datetime | None:
    """When a live session that nobody is calling will complete by itself."""
    if session.state != "live" or not (session.last_event_at and session.first_media_at):
        return None
    if session.is_on_call and not _is_stale(session):
        return None
    return min(session.last_event_at + RECONNECT_GRACE, session.first_media_at + LONGEST_CALL)


def _is_stale(session: CallSession) -> bool:
    return now() - (session.last_event_at or session.created_at) > SCORE_LIFETIME
