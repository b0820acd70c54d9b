"""Enrolments that wait in the database. A lease gives each to one worker, where its upload lies."""

from collections.abc import Callable
from datetime import datetime, timedelta
from pathlib import Path

from sqlalchemy import ColumnElement, and_, select, update
from sqlalchemy.orm import Session

from common.errors import MienError
from common.text import printable
from common.times import now, timestamp
from profiles import store
from profiles.consent import Origin
from profiles.enrolment.fit import Enrolment
from profiles.tables import CallAddition, Profile
from profiles.uploads import UploadFolder, Uploads
from storage.database import Database, locked
from storage.jobs import JobQueue

LEASE = timedelta(seconds=20)
MAX_ATTEMPTS = 3
MARK_SEEN_EVERY = timedelta(minutes=1)
LOST_AFTER = timedelta(minutes=15)
MAX_FILE_NAME = 255

UPLOAD_LOST = MienError(
    "upload_lost",
    "The upload is gone, or the server that held it has not come back. Send the videos again.",
)

_QUEUE = JobQueue(Profile, Profile.id, Profile.leased_until, LEASE)
_IS_WAITING = Profile.pending_since.is_not(None)


class EnrolmentJobs:
    """The queue of enrolments. A `job` is a profile as it was read, and affects no later job."""

    def __init__(self, database: Database, uploads: UploadFolder) -> None:
        self._database = database
        self.uploads = uploads

    def submit(
        self, profile: Profile, files: Uploads, also: Callable[[Session], None] | None = None
    ) -> None:
        """Queues a new profile. `also` runs in the same transaction, and can refuse."""
        with self.uploads.adding(files) as keep_as, self._database.begin() as db:
            store.add(db, profile, also)
            keep_as(_enqueue(db, profile, files))

    def submit_more(self, profile_id: str, files: Uploads, origin: Origin) -> Profile:
        """Queues more videos for a profile that is ready."""
        with self.uploads.adding(files) as keep_as, self._database.begin() as db:
            profile = store.lock_profile(db, profile_id)
            _begin_addition(db, profile, origin)
            keep_as(_enqueue(db, profile, files))
        return profile

    def packed_call(self, job: Profile) -> bytes | None:
        """The features of the call that the job adds, if it adds one."""
        with self._database() as db:
            return db.scalar(select(CallAddition.features).filter_by(session_id=job.pending_call))

    def upload_paths(self, job: Profile) -> list[Path]:
        return self.uploads.paths(_folder(job), len(job.upload_names))

    def discard_uploads(self, job: Profile) -> None:
        if job.pending_since:
            self.uploads.discard(_folder(job))

    def claim(self) -> Profile | None:
        """Leases the oldest job that nobody holds, and that this machine can do."""
        can_be_done = _IS_WAITING & (Profile.upload_seen_at.is_(None) | self._is_here())
        with self._database.begin() as db:
            jobs = _QUEUE.claim(
                db, can_be_done, order=[Profile.pending_since], attempts=Profile.attempts + 1
            )
        return jobs[0] if jobs else None

    def renew(self, job: Profile, progress: float) -> bool:
        """Extends the lease. False once the job has ended, was erased or went to another worker."""
        with self._database.begin() as db:
            return _QUEUE.renew(db, _as_read(job), progress=progress)

    def release(self, job: Profile, counts: bool) -> None:
        """Hands the job back. An attempt that a shutdown cut short does not count."""
        with self._database.begin() as db:
            _QUEUE.release(db, _as_read(job), None, attempts=job.attempts - (not counts))

    def finish(self, job: Profile, enrolment: Enrolment) -> None:
        with self._database.begin() as db:
            if profile := _still_waiting(db, job):
                store.finish(db, profile, enrolment)
        self.discard_uploads(job)

    def fail(self, job: Profile, error: MienError) -> None:
        self.discard_uploads(job)  # first, as the disk may be full
        with self._database.begin() as db:
            if profile := _still_waiting(db, job):
                store.refuse(db, profile, error)

    def discard_stray_uploads(self) -> None:
        """Deletes those that a crash, or an erasure on another machine, left without a job."""
        self.uploads.sweep(lambda: [*map(_folder, self._waiting(self._is_here()))])

    def mark_uploads_seen(self) -> None:
        """Lets other machines know that this one still holds its uploads."""
        is_due = Profile.upload_seen_at < now() - MARK_SEEN_EVERY
        for job in self._waiting(self._is_here() & is_due):
            with self._database.begin() as db:
                db.execute(update(Profile).where(_as_read(job)).values(upload_seen_at=now()))

    def fail_lost_uploads(self, watching_since: datetime) -> None:
        """Fails jobs whose upload no machine has seen. After an outage, all get time to return."""
        if watching_since < (cutoff := now() - LOST_AFTER):
            for job in self._waiting(Profile.upload_seen_at < cutoff):
                self.fail(job, UPLOAD_LOST)

    def _is_here(self) -> ColumnElement[bool]:
        return Profile.id.in_([name.partition("-")[0] for name in self.uploads.names()])

    def _waiting(self, which: ColumnElement[bool]) -> list[Profile]:
        with self._database() as db:
            return list(db.scalars(select(Profile).where(_IS_WAITING, which)))


def submit_call(db: Session, call: CallAddition, origin: Origin) -> None:
    """Queues a call for a profile that is ready. It has no upload, so any machine can do it."""
    profile = store.lock_profile(db, call.profile_id)
    _begin_addition(db, profile, origin)
    _enqueue(db, profile, [])
    db.add(call)


def _begin_addition(db: Session, profile: Profile, origin: Origin) -> None:
    store.require_idle(profile)
    store.require_readable(db, profile.id)
    profile.pending_since = now()
    # Taken under the lock, so that no two additions share a time.
    profile.pending = {**origin.model_dump(), "at": timestamp(profile.pending_since)}
    profile.progress = 0.0
    profile.attempts = 0
    profile.error = None


def _enqueue(db: Session, profile: Profile, files: Uploads) -> str:
    """Notes the files in the job, and gives the name of their folder."""
    store.audit_job(db, profile, ".asked")
    profile.upload_names = [printable(name[:MAX_FILE_NAME]) for name, _ in files]
    profile.upload_seen_at = now() if files else None
    return _folder(profile)


def _folder(job: Profile) -> str:
    return f"{job.id}-{job.pending_since:%Y%m%d%H%M%S%f}"


def _as_read(job: Profile) -> ColumnElement[bool]:
    is_this_job = Profile.id == job.id, Profile.pending_since == job.pending_since
    return and_(*is_this_job, Profile.attempts == job.attempts)


def _still_waiting(db: Session, job: Profile) -> Profile | None:
    profile = locked(db, Profile, job.id)
    return profile if profile and profile.pending_since == job.pending_since else None
