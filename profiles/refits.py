"""Brings profiles to one checkpoint from their stored features, as leased jobs.

A refit keeps the fit that it replaces. So in a rolling upgrade each replica finds its own, and none
undoes another's work.
"""

from datetime import timedelta

from sqlalchemy import ColumnElement, Select, select
from sqlalchemy.orm import Session

from common.errors import MienError
from common.times import now
from profiles.enrolment.fit import Enrolment
from profiles.store import set_reference
from profiles.tables import UNFITTED, Fit, Profile
from profiles.upload_jobs import LEASE
from storage.database import Database, locked
from storage.jobs import JobQueue

MAX_WAIT_MINUTES = 1024  # after a failure; the wait doubles from one minute

_QUEUE = JobQueue(Fit, Fit.profile_id, Fit.leased_until, LEASE)


class Refits:
    def __init__(self, database: Database, checkpoint_id: str) -> None:
        self._database = database
        self._checkpoint = checkpoint_id

    def is_needed(self, profile_id: str) -> bool:
        with self._database() as db:
            return self._is_outdated(db, profile_id)

    def ask(self, profile_id: str) -> MienError:
        """Puts a refit first in the queue. Gives the error for whoever waits for it."""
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
        query = self._outdated().where(_QUEUE.is_free())
        if only_if_asked:
            query = query.where(Fit.asked_at.is_not(None)).order_by(Fit.asked_at)
        while True:  # until no other replica gets in between
            with self._database.begin() as db:
                if not (first := db.scalar(query.order_by(Profile.last_used_at.desc()).limit(1))):
                    return None
                if self._job(db, first) and _QUEUE.claim(db, self._job_of(first)):
                    return db.get(Profile, first)

    def renew(self, profile_id: str) -> bool:
        """Extends the lease. False if the profile was erased meanwhile, or got more clips."""
        with self._database.begin() as db:
            return _QUEUE.renew(db, self._job_of(profile_id))

    def release(self, profile_id: str) -> None:
        with self._database.begin() as db:
            _QUEUE.release(db, self._job_of(profile_id), None)

    def put_off(self, profile_id: str) -> None:
        with self._database.begin() as db:
            if job := self._job(db, profile_id):
                wait = timedelta(minutes=min(2**job.failures, MAX_WAIT_MINUTES))
                _QUEUE.release(db, self._job_of(profile_id), wait, failures=job.failures + 1)

    def finish(self, read: Profile, enrolment: Enrolment) -> None:
        """Stores the fit, unless clips came or went since the profile was read."""
        with self._database.begin() as db:
            job = self._job(db, read.id)
            profile = db.get(Profile, read.id)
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
        """Locks the profile, and finds or makes its job. None if there is nothing to do."""
        if not (locked(db, Profile, profile_id) and self._is_outdated(db, profile_id)):
            return None
        if not (job := db.get(Fit, (profile_id, self._checkpoint))):
            db.add(job := Fit(profile_id=profile_id, checkpoint=self._checkpoint, failures=0))
        return job

    def _job_of(self, profile_id: str) -> ColumnElement[bool]:
        ours = (Fit.profile_id == profile_id) & (Fit.checkpoint == self._checkpoint)
        return ours & Fit.reference.is_(None)
