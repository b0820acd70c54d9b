"""Erases people and sessions, on request and when their time is up."""

import json
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any

from sqlalchemy import ColumnElement, Select, delete, select, update
from sqlalchemy.orm import Session

from common.errors import MienError
from common.times import now
from profiles.jobs import EnrolmentJobs
from profiles.store import lock_profile
from profiles.tables import Profile
from server.people.enrolment_links import Invitation
from server.sessions import journal
from server.sessions.lifecycle import Lifecycle
from server.tables import ENDED, AuditEntry, CallSession, Credential, Trace
from storage.audit import RETENTION, entry
from storage.database import Database, empty_log
from storage.outbox import Message

ERASURES_A_SWEEP = 100
LINK_GRACE = timedelta(days=1)


class Eraser:
    def __init__(self, database: Database, lifecycle: Lifecycle, jobs: EnrolmentJobs) -> None:
        self._database = database
        self._lifecycle = lifecycle
        self._jobs = jobs

    def erase_profile(self, profile_id: str, actor: str, with_sessions: bool = False) -> list[str]:
        """Erases a person. Gives the ids of the open sessions that this ended.

        Sessions that are kept lose their notes, metadata, tokens and all that is biometric.
        `with_sessions` also erases those that were kept when the person was erased earlier.
        """
        if with_sessions and self._erase_kept_sessions(profile_id, actor):
            return []
        theirs = CallSession.of(profile_id)
        is_open = theirs & CallSession.state.not_in(ENDED)
        ended: list[str] = []
        while True:
            with self._database.begin() as db:
                profile = lock_profile(db, profile_id)
                # None may stay open, or it would go on storing fingerprints. Its last webhook
                # must not carry the metadata.
                clear = update(CallSession).where(is_open).values(labels={})
                still_open = db.scalars(clear.returning(CallSession.id)).all()
                if not still_open:
                    if with_sessions:
                        _delete_sessions(db, theirs, actor)
                    else:
                        _remove_the_person(db, profile_id)
                    db.execute(delete(Message).filter_by(subject=profile_id))
                    db.add(entry(actor, "profile.erase", profile_id))
                    db.delete(profile)
                    break
            for session_id in still_open:
                with suppress(MienError):  # it has just been erased
                    self._lifecycle.end(session_id, "cancelled")
            ended += still_open
        self._jobs.discard_uploads(profile)
        empty_log(self._database)
        return ended

    def erase_session(self, session_id: str, actor: str) -> None:
        with self._database.begin() as db:
            journal.lock(db, session_id)
            _delete_sessions(db, CallSession.id == session_id, actor)
        empty_log(self._database)

    def _erase_kept_sessions(self, profile_id: str, actor: str) -> bool:
        """Whether there were any."""
        with self._database.begin() as db:
            count = _delete_sessions(db, CallSession.erased_profile_id == profile_id, actor)
        empty_log(self._database)
        return count > 0

    def sweep(self, keep_sessions: timedelta, keep_profiles: timedelta) -> None:
        with self._database.begin() as db:
            _drop_the_expired(db, max(keep_sessions, keep_profiles))
            sessions = _some(
                db, select(CallSession.id).where(CallSession.ended_at < now() - keep_sessions)
            )
            profiles = _some(
                db, select(Profile.id).where(Profile.last_used_at < now() - keep_profiles)
            )
        for erase, ids in ((self.erase_session, sessions), (self.erase_profile, profiles)):
            for one in ids:
                with suppress(MienError):  # someone else has just done it
                    erase(one, RETENTION)
        empty_log(self._database)  # also for an erasure at which a reader was in the way


def _delete_sessions(db: Session, which: ColumnElement[bool], actor: str) -> int:
    ids = db.scalars(delete(CallSession).where(which).returning(CallSession.id)).all()
    for session_id in ids:
        db.execute(delete(Credential).filter_by(subject=session_id))
        db.execute(delete(Message).filter_by(subject=session_id))
        db.add(entry(actor, "session.erase", session_id))
    return len(ids)


def _remove_the_person(db: Session, profile_id: str) -> None:
    """From their sessions, and from the webhooks about those that wait to be sent."""
    theirs = CallSession.of(profile_id)
    for session in db.scalars(select(CallSession).where(theirs).with_for_update(of=CallSession)):
        session.erased_profile_id = profile_id
        session.labels = {}
        session.decisions = _without_notes(session.decisions)
        session.idempotency_key = session.tokens_issued_at = None
        session.request_digest = ""
    ids = select(CallSession.id).where(theirs)
    db.execute(delete(Trace).where(Trace.session_id.in_(ids)))
    db.execute(delete(Credential).where(Credential.subject.in_(ids)))
    for message in db.scalars(select(Message).where(Message.subject.in_(ids)).with_for_update()):
        body = json.loads(message.body)
        data = body["data"]
        data["metadata"] = {}
        data["decisions"] = _without_notes(data["decisions"])
        if data["decision"]:
            data["decision"]["note"] = None
        message.body = json.dumps(body)


def _without_notes(decisions: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [{**decision, "note": None} for decision in decisions]


def _some(db: Session, query: Select[str]) -> Sequence[str]:
    return db.scalars(query.limit(ERASURES_A_SWEEP)).all()


def _drop_the_expired(db: Session, keep_audit: timedelta) -> None:
    db.execute(delete(Credential).where(Credential.expires_at < now()))
    db.execute(delete(Invitation).where(Invitation.expires_at < now() - LINK_GRACE))
    is_old = AuditEntry.created_at < now() - keep_audit
    db.execute(delete(AuditEntry).where(is_old, ~AuditEntry.action.startswith("key.")))
    stale = update(Trace).where(Trace.features_until <= now())
    db.execute(stale.values(features=None, features_until=None))
