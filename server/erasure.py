"""Erases people and sessions, on request and when their time is up."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta

from sqlalchemy import Select, delete, select, update
from sqlalchemy.orm import Session

from detector.errors import MienError
from profiles.database import Database, empty_log, locked, now
from profiles.jobs import EnrolmentJobs
from profiles.outbox import Message
from profiles.store import lock_profile
from profiles.tables import Profile
from server.audit import RETENTION, AuditLog
from server.invitations import Invitation
from server.sessions import journal
from server.sessions.lifecycle import Lifecycle
from server.tables import ENDED, AuditEntry, CallSession, Credential, Trace

ERASURES_A_SWEEP = 100
LINK_GRACE = timedelta(days=1)


class Eraser:
    def __init__(
        self, database: Database, lifecycle: Lifecycle, jobs: EnrolmentJobs, audit: AuditLog
    ) -> None:
        self._database, self._lifecycle, self._jobs, self._audit = database, lifecycle, jobs, audit

    def erase_profile(self, profile_id: str, actor: str) -> list[str]:
        """Their sessions keep only verdicts and events. Gives the ids of those that this ended."""
        theirs = select(CallSession.id).where(CallSession.of(profile_id))
        ended: list[str] = []
        while True:
            with self._database.begin() as db:
                profile = lock_profile(db, profile_id)
                # None may stay open, or it would go on storing fingerprints.
                still_open = list(db.scalars(theirs.where(CallSession.state.not_in(ENDED))))
                if not still_open:
                    db.execute(delete(Trace).where(Trace.session_id.in_(theirs)))
                    db.execute(delete(Message).filter_by(subject=profile_id))
                    db.delete(profile)
                    break
            for session_id in still_open:
                self._lifecycle.end(session_id, "cancelled")
            ended += still_open
        self._jobs.discard_uploads(profile)
        self._audit.note(actor, "profile.erase", profile_id)
        empty_log(self._database)
        return ended

    def erase_session(self, session_id: str, actor: str) -> None:
        with self._database.begin() as db:
            db.delete(journal.found(locked(db, CallSession, session_id)))
            db.execute(delete(Credential).filter_by(subject=session_id))
            db.execute(delete(Message).filter_by(subject=session_id))
        self._audit.note(actor, "session.erase", session_id)
        empty_log(self._database)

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


def _some(db: Session, query: Select[str]) -> Sequence[str]:
    return db.scalars(query.limit(ERASURES_A_SWEEP)).all()


def _drop_the_expired(db: Session, keep_audit: timedelta) -> None:
    db.execute(delete(Credential).where(Credential.expires_at < now()))
    db.execute(delete(Invitation).where(Invitation.expires_at < now() - LINK_GRACE))
    is_old = AuditEntry.created_at < now() - keep_audit
    db.execute(delete(AuditEntry).where(is_old, ~AuditEntry.action.startswith("key.")))
    stale = update(Trace).where(Trace.features_until <= now())
    db.execute(stale.values(features=None, features_until=None))
