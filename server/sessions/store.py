"""Creates and finds sessions, and keeps what people add to them."""

import hashlib
import json
from datetime import datetime, timedelta
from typing import Annotated

from pydantic import BaseModel, Field, StringConstraints
from sqlalchemy import ColumnElement, false, or_, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from common.errors import MienError
from common.ids import new_id
from common.times import now
from detector.units import Array
from profiles.search import ids_matching, is_among
from profiles.store import lock_profile, not_ready
from server.sessions import consent, journal
from server.sessions.decisions import DecisionRequest, add_decision
from server.sessions.journal import Body, Journal
from server.sessions.lifecycle import LONGEST_CALL, RECONNECT_GRACE
from server.sessions.traces import array_to_bytes
from server.tables import CallSession, Liveness, State
from storage.paging import DateFilter, Page, Paging, searchable
from streaming.events import Verdict
from streaming.verdict.tally import MIN_SPEECH_TO_ACCUSE, Reason, Result

SCORE_LIFETIME = timedelta(seconds=3)
EVENTS_PER_READ = 500
DAY_SECONDS = 86_400

_Key = Annotated[str, StringConstraints(max_length=40)]
_Value = Annotated[str, StringConstraints(max_length=500)]


class SessionRequest(BaseModel, extra="forbid"):
    profile_id: str | None = Field(
        default=None, description="Without one it is a first contact, which never ends `genuine`."
    )
    reference: str | None = Field(default=None, max_length=200, description="Your own id for it.")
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
        description="With `challenge`, nothing is `genuine` until spoken digits pass. With "
        "`attested`, you state that you know in another way that the caller is live, and a "
        "recording can end `genuine`.",
    )

    def digest(self) -> str:
        """Stored digests are compared with it, so a field added later counts only if changed."""
        fields = self.model_dump(exclude={"liveness"} if self.liveness == "challenge" else None)
        return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()


class SessionFilter(DateFilter):
    state: State | None = None
    verdict: Verdict | None = None
    profile_id: str | None = None
    reference: str | None = None
    search: str | None = Field(
        default=None, max_length=200, description="Part of the reference or the name, in any case."
    )
    person_erased: bool | None = None


class SessionStore:
    def __init__(self, changes: Journal) -> None:
        self._journal = changes
        self._database = changes.database

    def create(self, wanted: SessionRequest, idempotency_key: str | None = None) -> CallSession:
        session = CallSession(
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
            idempotency_key=idempotency_key,
            request_digest=wanted.digest(),
            state="created",
            expires_at=now() + timedelta(seconds=wanted.expires_in),
            last_seq=0,
            is_on_call=False,
        )
        try:
            with self._database.begin() as db:
                if wanted.profile_id is not None:
                    profile = lock_profile(db, wanted.profile_id)
                    if profile.status != "ready":
                        raise not_ready(profile)
                    profile.last_used_at = now()
                    session.consent = consent.of_enrolment(profile)
                if wanted.consent_attested:
                    session.consent = consent.given(session, "attested")
                db.add(session)
        except IntegrityError:
            if repeated := self.repeat_of(wanted, idempotency_key):  # it came at the same moment
                return repeated
            raise
        return self.get(session.id)

    def repeat_of(self, wanted: SessionRequest, idempotency_key: str | None) -> CallSession | None:
        if idempotency_key is None:
            return None
        with self._database() as db:
            earlier = db.scalar(select(CallSession).filter_by(idempotency_key=idempotency_key))
        if earlier and earlier.request_digest != wanted.digest():
            raise MienError(
                "idempotency_conflict",
                "This Idempotency-Key was used for another request. Use a new one each time.",
            )
        return earlier

    def get(self, session_id: str) -> CallSession:
        with self._database() as db:
            return journal.found(db.get(CallSession, session_id))

    def page(self, paging: Paging, only: SessionFilter) -> Page[CallSession]:
        conditions = only.conditions(CallSession)
        if only.profile_id is not None:
            was_theirs = CallSession.erased_profile_id == only.profile_id
            conditions.append(CallSession.of(only.profile_id) | was_theirs)
        if only.person_erased is not None:
            is_erased = CallSession.erased_profile_id.is_not(None)
            conditions.append(is_erased if only.person_erased else ~is_erased)
        if only.search is not None:
            conditions.append(self._mentions(only.search))
        equal = only.model_dump(include={"state", "verdict", "reference"})
        return paging.of(self._database, CallSession, *conditions, **equal)

    def _mentions(self, text: str) -> ColumnElement[bool]:
        """Whether a session's reference or the name of its person holds this text."""
        if not (wanted := searchable(text)):
            return false()
        with self._database() as db:
            named = ids_matching(db, text)
        return or_(
            CallSession.id == text.strip(),
            CallSession.folded_reference.contains(wanted, autoescape=True),
            is_among(CallSession.profile_id, named),
            is_among(CallSession.enrolled_as, named),
        )

    def events(self, session_id: str, after: int) -> list[Body]:
        with self._database() as db:
            return journal.bodies(db, session_id, after, EVENTS_PER_READ)

    def result(self, session: CallSession) -> Result:
        """The final result or, until there is one, the call so far with its rolling verdict."""
        return self.result_and_outlook(session)[0]

    def result_and_outlook(self, session: CallSession) -> tuple[Result, Reason | None]:
        """Also why a live call would not be genuine if it ended now. Its rolling verdict may be."""
        with self._database() as db:
            return result_and_outlook(db, session)

    def note_consent(self, session_id: str) -> None:
        with self._journal.change(session_id) as change:
            change.require_open()
            if (change.session.consent or {}).get("via") != "caller":
                change.session.consent = consent.given(change.session, "caller")

    def set_portrait(self, session_id: str, embedding: Array) -> None:
        with self._journal.change(session_id) as change:
            require_room_for_a_portrait(change.session)
            change.session.portrait = array_to_bytes(embedding)
            change.session.has_portrait = True

    def decide(
        self, session_id: str, decision: DecisionRequest, by: str, is_staff: bool = True
    ) -> list[str]:
        """Gives the sessions that must now be cancelled, as their profile is suspended."""
        with self._journal.change(session_id, with_its_profile=True) as change:
            return add_decision(change, decision, by, is_staff)


def result_and_outlook(db: Session, session: CallSession) -> tuple[Result, Reason | None]:
    if session.result:
        return Result.model_validate(session.result), None
    tally = journal.fold(db, session.id)
    min_speech = session.min_speech_seconds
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


def require_first_contact(session: CallSession) -> None:
    if not session.is_first_contact:
        raise MienError("not_first_contact", "This is only for a session without a profile.")


def require_room_for_a_portrait(session: CallSession) -> None:
    require_first_contact(session)
    journal.require_open(session)
    if session.state != "created":
        raise MienError("session_started", "The call has begun. Give a portrait before it does.")
