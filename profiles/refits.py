"""Brings profiles to one checkpoint from their stored features, as leased jobs.

A refit keeps the fit that it replaces. So in a rolling upgrade each replica finds its own, and none
undoes another's work.
"""

from datetime import timedelta

from sqlalchemy import Select, or_, select, update
from sqlalchemy.orm import Session

from common.errors import MienError
from common.times import now
from profiles.enrolment.fit import Enrolment
from profiles.jobs import LEASE
from profiles.store import set_reference
from profiles.tables import UNFITTED, Fit, Profile
from storage.database import Database, locked

MAX_WAIT_MINUTES = 1024  # after a failure; the wait doubles from one minute


class Refits:
    def __init__(self, database: Database, checkpoint_id: str) -> None:
        self._database, self._checkpoint = database, checkpoint_id

    def is_needed(self, profile_id: str) -> bool:
        with self._database() as db:
            return self._is_outdated(db, profile_id)

    def ask(self, profile_id: str) -> MienError:
        """Puts it first. Gives what to tell whoever waits for it."""
        with self._database.begin() as db:
            job = self._job(db, profile_id)
            if job and job.failures:
                return MienError(
                    "profile_outdated",
                    "This profile could not be fitted again; the server's log says why. "
                    "The server will try again, or you can enrol the person anew.",
                )
            if job and not job.asked_at:
                job.asked_at = now()
        return MienError(
            "profile_refitting",
            "This profile is being fitted again, to new weights or to fewer clips. "
            "Try again in a few seconds.",
        )

    def claim(self, only_if_asked: bool) -> Profile | None:
        """Leases the one that was asked for first, or else the one that was used last."""
        is_free = or_(Fit.leased_until.is_(None), Fit.leased_until < now())
        query = self._outdated().where(is_free)
        if only_if_asked:
            query = query.where(Fit.asked_at.is_not(None)).order_by(Fit.asked_at)
        while True:  # until no other replica gets in between
            with self._database.begin() as db:
                if not (first := db.scalar(query.order_by(Profile.last_used_at.desc()).limit(1))):
                    return None
                job = self._job(db, first)
                if job and not (job.leased_until and job.leased_until >= now()):
                    job.leased_until = now() + LEASE
                    return db.get(Profile, first)

    def renew(self, profile_id: str) -> bool:
        """False once it is not needed, as when the profile was erased or got more clips."""
        return self._change(profile_id, leased_until=now() + LEASE)

    def release(self, profile_id: str) -> None:
        self._change(profile_id, leased_until=None)

    def put_off(self, profile_id: str) -> None:
        with self._database.begin() as db:
            if job := self._job(db, profile_id):
                wait = timedelta(minutes=min(2**job.failures, MAX_WAIT_MINUTES))
                job.leased_until, job.failures = now() + wait, job.failures + 1

    def finish(self, read: Profile, enrolment: Enrolment) -> None:
        """Has no effect if clips came or went since the profile was read."""
        with self._database.begin() as db:
            job, profile = self._job(db, read.id), db.get(Profile, read.id)
            if job and profile and profile.enrolments == read.enrolments:
                if profile.checkpoint == UNFITTED:
                    db.delete(job)
                else:
                    job.checkpoint = profile.checkpoint or ""
                    job.reference = profile.reference
                    job.asked_at = job.leased_until = None
                set_reference(profile, enrolment)

    def _outdated(self) -> Select[str]:
        ours = (Fit.profile_id == Profile.id) & (Fit.checkpoint == self._checkpoint)
        lacks_it = Profile.checkpoint != self._checkpoint, Fit.reference.is_(None)
        return select(Profile.id).outerjoin(Fit, ours).where(*lacks_it)

    def _is_outdated(self, db: Session, profile_id: str) -> bool:
        return db.scalar(self._outdated().where(Profile.id == profile_id)) is not None

    def _job(self, db: Session, profile_id: str) -> Fit | None:
        """Under the profile's lock, and made if need be. None if there is nothing to do."""
        if not (locked(db, Profile, profile_id) and self._is_outdated(db, profile_id)):
            return None
        if not (job := db.get(Fit, (profile_id, self._checkpoint))):
            db.add(job := Fit(profile_id=profile_id, checkpoint=self._checkpoint, failures=0))
        return job

    def _change(self, profile_id: str, **values: object) -> bool:
        job = update(Fit).filter_by(profile_id=profile_id, checkpoint=self._checkpoint)
        change = job.where(Fit.reference.is_(None)).values(**values)
        with self._database.begin() as db:
            return db.scalar(change.returning(Fit.profile_id)) is not None
