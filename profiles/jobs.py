"""Enrolments that wait in the database. While footage waits, its profile's row is its job."""

from collections.abc import Callable

from sqlalchemy import select
from sqlalchemy.orm import Session

from common.errors import MienError
from common.times import now, timestamp
from profiles import store
from profiles.consent import Origin
from profiles.duplicates import Duplicates
from profiles.enrolment.fit import Enrolment
from profiles.tables import CallAddition, Profile
from profiles.upload_jobs import UploadJobs, note_uploads
from profiles.uploads import UploadFolder, Uploads
from storage.database import Database


class EnrolmentJobs(UploadJobs[Profile]):
    """The queue of enrolments."""

    def __init__(self, database: Database, uploads: UploadFolder, duplicates: Duplicates) -> None:
        super().__init__(Profile, database, uploads)
        self.duplicates = duplicates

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

    def finish(self, job: Profile, enrolment: Enrolment) -> None:
        with self._database.begin() as db:
            if profile := self._still_waiting(db, job):
                store.finish(db, profile, enrolment, self.duplicates)
        self.discard_uploads(job)

    def fail(self, job: Profile, error: MienError) -> None:
        self.discard_uploads(job)  # first, as the disk may be full
        with self._database.begin() as db:
            if profile := self._still_waiting(db, job):
                store.refuse(db, profile, error)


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
    return note_uploads(profile, files)
