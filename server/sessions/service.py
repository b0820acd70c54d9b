"""What staff, agents and callers do with sessions. Its calls are stored by `Lifecycle`."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import Literal

from sqlalchemy import delete, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from common.errors import MienError
from common.times import now
from detector.examiner import Examiner
from detector.face.portrait import require_face_encoder
from detector.models import Models
from detector.units import Array
from profiles.consent import Origin, begin_profile, require_consent
from profiles.jobs import EnrolmentJobs, submit_call
from profiles.service import ProfileService
from profiles.store import lock_profile, require_ready
from profiles.tables import Profile
from profiles.uploads import UploadFolder
from server.auth.credentials import STAFF, add_token
from server.evidence.service import EvidenceService
from server.languages.catalogues import Languages
from server.sessions import consent, journal, store, unattended
from server.sessions.decisions import DecisionRequest, add_decision
from server.sessions.enrolling import addition, first_contact
from server.sessions.journal import Body, Journal
from server.sessions.store import SessionFilter, SessionRequest
from server.sessions.traces import array_from_bytes, array_to_bytes
from server.tables import CallSession, Credential
from storage import audit
from storage.database import empty_log
from storage.evidence import erase_evidence
from storage.paging import Page, Paging
from streaming.events import Point
from streaming.verdict.tally import Reason, Result

EVENTS_PER_READ = 500
TOKENS_OUTLAST_BY = timedelta(days=1)  # for a call that begins late, and for its review
SHARED_LINK_LIFETIME = timedelta(days=1)

_SHORTEST_SHOWN = timedelta(milliseconds=1)


@dataclass(frozen=True)
class TokenSet:
    """The secrets with which each party reaches one session."""

    session_id: str
    caller: str
    agent: str
    viewer: str
    issued_at: datetime


class SessionService:
    """Each change by a key or token, `who`, is audited in the change's own transaction."""

    def __init__(
        self,
        changes: Journal,
        profiles: ProfileService,
        jobs: EnrolmentJobs,
        models: Models,
        recording_uploads: UploadFolder,
        evidence: EvidenceService,
        languages: Languages,
    ) -> None:
        self._journal = changes
        self._database = changes.database
        self._profiles = profiles
        self._jobs = jobs
        self._models = models
        self._recording_uploads = recording_uploads
        self._evidence = evidence
        self._languages = languages

    def get(self, session_id: str) -> CallSession:
        with self._database() as db:
            return journal.found(db.get(CallSession, session_id))

    def page(self, paging: Paging, only: SessionFilter) -> Page[CallSession]:
        with self._database() as db:
            conditions = store.conditions_of(db, only)
        return paging.of(self._database, CallSession, *conditions)

    def events(self, session_id: str, after: int) -> list[Body]:
        with self._database() as db:
            return journal.bodies(db, session_id, after, EVENTS_PER_READ)

    def result(self, session: CallSession) -> Result:
        return self.result_and_outlook(session)[0]

    def result_and_outlook(self, session: CallSession) -> tuple[Result, Reason | None]:
        with self._database() as db:
            return store.result_and_outlook(db, session)

    def examiner(self, session_id: str) -> Examiner:
        """The checks for this session's caller. Refuses a profile that cannot be used."""
        session = self.get(session_id)
        if not session.is_first_contact:
            return self._profiles.examiner(session.profile_id or "")
        portrait = array_from_bytes(session.portrait) if session.portrait else None
        return self._models.examiner(portrait=portrait)

    def create(
        self, wanted: SessionRequest, who: Credential, idempotency_key: str | None = None
    ) -> TokenSet:
        """Makes a session and its tokens. A repeat gets more tokens for the earlier session."""
        if not (earlier := self._repeat_of(wanted, idempotency_key)):
            try:
                return self._create(wanted, who, idempotency_key)
            except IntegrityError:  # a repeat came at the same moment
                if not (earlier := self._repeat_of(wanted, idempotency_key)):
                    raise
        with self._journal.change(earlier) as change:
            return _issue_tokens(change.db, change.session, who)

    def renew_tokens(self, session_id: str, who: Credential) -> TokenSet:
        """Replaces all of a session's tokens. Of renewals at one moment, only the last holds."""
        with self._journal.change(session_id) as change:
            change.db.execute(delete(Credential).filter_by(subject=session_id))
            last = change.session.tokens_issued_at or now()
            # Replicas' clocks may differ, and the time that is shown must change.
            change.session.tokens_issued_at = max(now(), last + _SHORTEST_SHOWN)
            change.audit(who.name, "renew_tokens")
            return _issue_tokens(change.db, change.session, who)

    def share(self, session_id: str, who: Credential) -> tuple[str, datetime]:
        """Makes one more viewer's token. Gives it and its expiry."""
        with self._journal.change(session_id) as change:
            journal.require_person(change.session)
            until = now() + SHARED_LINK_LIFETIME
            change.audit(who.name, "share")
            return add_token(change.db, "viewer", session_id, until, who.id), until

    def note_consent(self, session_id: str, language: str | None = None) -> None:
        """Keeps the caller's first consent, with the language that it was shown in."""
        with self._journal.change(session_id) as change:
            change.require_open()
            session = change.session
            if (session.consent or {}).get("via") != "caller":
                session.shown_language = language and self._languages.choose(language)
                session.consent = consent.given(self.words_for_caller(session, language), "caller")

    def words_for_caller(self, session: CallSession, language: str | None) -> str:
        return self._languages.consent(consent.sentences(session), language or session.language)

    def note_live_act(
        self, session_id: str, act: Literal["watch", "challenge", "choose_face"], who: Credential
    ) -> None:
        """Audits what was done to a call in progress, which another replica may hold."""
        audit.record_alone(self._database, who.name, f"session.{act}", session_id)

    def require_portraits(self) -> None:
        if "face_match" in self._models.settings.checks_off:
            raise MienError(
                "check_unavailable", "The operator has turned off the check that uses a portrait."
            )

    def set_portrait(
        self, session_id: str, embedding: Array, who: Credential, picture: bytes = b""
    ) -> None:
        with self._journal.change(session_id) as change:
            first_contact.require_room_for_a_portrait(change.session)
            change.session.portrait = array_to_bytes(embedding)
            change.session.has_portrait = True
            change.audit(who.name, "set_portrait")
            erase_evidence(change.db, [session_id], kind="portrait")  # which this one replaces
        if change.session.evidence != "none":
            media_type = "image/png" if picture.startswith(b"\x89PNG") else "image/jpeg"
            self._evidence.keep(session_id, "portrait", media_type, picture, None)

    def choose_face(self, session_id: str, point: Point, who: Credential) -> bool:
        """Keeps a point for the first media. False if that has come, so a call must be told."""
        with self._journal.change(session_id) as change:
            session = change.session
            if not session.is_meeting:
                raise MienError("not_a_meeting", "This is only for a session with `meeting`.")
            change.require_open()
            if is_early := session.state == "created":
                session.chosen_point = point.model_dump()
                change.audit(who.name, "choose_face")
            return is_early

    def decide(self, session_id: str, decision: DecisionRequest, who: Credential) -> list[str]:
        """Adds a decision. Gives the sessions to cancel because it changed their profile."""
        with self._journal.change(session_id, with_its_profile=True) as change:
            to_cancel = add_decision(change, decision, who.name, is_staff=who.role in STAFF)
        if (added := change.session.addition) and decision.outcome == "reject":
            self._profiles.refits.ask(added.profile_id)
            empty_log(self._database)
        return to_cancel

    def enrol_caller(
        self,
        session_id: str,
        name: str,
        agrees: bool,
        who: Credential,
        reference: str | None = None,
    ) -> Profile:
        """Queues an enrolment from what a first contact measured, by default with its reference."""
        origin = Origin(method="first_contact", vouched_by=who.name)
        profile = begin_profile(name, agrees, origin, reference or self.get(session_id).reference)
        self._jobs.submit(profile, [], partial(first_contact.hand_over, session_id, profile))
        return profile

    def enrol_if_asked(self, session_id: str) -> None:
        """Once an unattended session has completed."""
        session = self.get(session_id)
        if session.enrol_as and unattended.may_enrol(session):
            origin = Origin(method="unattended", vouched_by=session.created_by or "")
            profile = begin_profile(session.enrol_as, True, origin, session.reference)
            agreed = session.consent or {}
            profile.consent_statement = agreed["statement"]
            profile.consent_via = "link" if agreed["via"] == "caller" else "api"
            self._jobs.submit(profile, [], partial(first_contact.hand_over, session_id, profile))

    def add_to_profile(self, session_id: str, agrees: bool, who: Credential) -> None:
        """Queues a genuine call as an addition to its profile. A repeat changes nothing."""
        origin = Origin(method="call", vouched_by=who.name, session_id=session_id)
        require_consent(agrees, origin)
        with self._journal.change(session_id, with_its_profile=True) as change:
            if not addition.is_asked_for_already(change.session):
                submit_call(change.db, addition.hand_over(change), origin)
                change.audit(who.name, "add_to_profile")

    def erase(self, session_id: str, who: Credential) -> None:
        with self._journal.change(session_id) as change:
            store.erase(change.db, CallSession.id == session_id, who.name)
        self._recording_uploads.discard_all_of(session_id)
        self._evidence.delete_the_erased()
        empty_log(self._database)

    def _create(self, wanted: SessionRequest, who: Credential, key: str | None) -> TokenSet:
        if wanted.liveness == "challenge" and "challenge" in self._models.settings.checks_off:
            raise MienError(
                "check_unavailable",
                "This server cannot ask for digits, because its operator has turned challenges "
                "off. If you know in another way that the caller is live, set "
                '`liveness` to "attested".',
            )
        if wanted.profile_id is not None:
            self._profiles.usable_reference(wanted.profile_id)
        if wanted.evidence != "none":
            self._evidence.require_working()
        if wanted.ask_for_id:
            self.require_portraits()
            require_face_encoder(self._models.runner)
        session = store.new_session(wanted, key)
        session.created_by = who.name
        is_searched = self._profiles.duplicates.is_on and session.is_first_contact
        session.keeps_face_print = is_searched and session.keeps_features
        with self._database.begin() as db:
            if wanted.profile_id is not None:
                profile = lock_profile(db, wanted.profile_id)
                require_ready(profile)
                profile.last_used_at = now()
                if wanted.evidence == "none":  # an enrolment has agreed to no more
                    session.consent = consent.of_enrolment(profile)
            if wanted.consent_attested:
                session.consent = consent.given(consent.statement(session), "attested")
            db.add(session)
            audit.record(db, who.name, "session.create", session.id)
            return _issue_tokens(db, session, who)

    def _repeat_of(self, wanted: SessionRequest, idempotency_key: str | None) -> str | None:
        """The id of the session that this key made before."""
        if idempotency_key is None:
            return None
        with self._database() as db:
            earlier = db.scalar(select(CallSession).filter_by(idempotency_key=idempotency_key))
        if earlier and earlier.request_digest != wanted.digest():
            raise MienError(
                "idempotency_conflict",
                "This Idempotency-Key was used for another request. Use a new one each time.",
            )
        return earlier.id if earlier else None


def _issue_tokens(db: Session, session: CallSession, who: Credential) -> TokenSet:
    """Adds a token for each party. Revoking the key that asked ends all but the caller's."""
    journal.require_person(session)
    session.tokens_issued_at = issued_at = session.tokens_issued_at or now()
    until = max(session.expires_at, now()) + TOKENS_OUTLAST_BY
    return TokenSet(
        session_id=session.id,
        caller=add_token(db, "caller", session.id, until),
        agent=add_token(db, "session_agent", session.id, until, who.id),
        viewer=add_token(db, "viewer", session.id, until, who.id),
        issued_at=issued_at,
    )
