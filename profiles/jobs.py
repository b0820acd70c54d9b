"""Enrolments that wait in the database. A lease gives each to one worker, where its upload lies."""

from collections.abc import Callable
from datetime import datetime, timedelta
from pathlib import Path

from sqlalchemy import or_, select, update
from sqlalchemy.orm import Session

from common.errors import MienError
from common.times import now, timestamp
from profiles.consent import Origin
from profiles.enrolment.fit import Enrolment
from profiles.names import printable
from profiles.store import (
    drop_failed_namesakes,
    finish,
    lock_failed_namesakes,
    lock_profile,
    require_idle,
    require_readable,
    set_clips,
)
from profiles.tables import Profile
from profiles.uploads import UploadFolder, Uploads
from storage.database import Database, Table, locked
from storage.outbox import post_profile

LEASE = timedelta(seconds=20)
MAX_ATTEMPTS = 3
VOUCH_EVERY = timedelta(minutes=1)
STRANDED_AFTER = timedelta(minutes=15)

UPLOAD_LOST = MienError(
    "upload_lost",
    "The upload is gone, or the server that held it has not come back. Send the videos again.",
)

LINK_HOLDER = "invitee link"  # in the audit log
MAX_FILE_NAME = 255

AuditRow = Callable[[str, str, str], Table]  # from an actor, an action and a subject

_IS_WAITING = Profile.pending_since.is_not(None)


class EnrolmentJobs:
    """A `job` is a profile as it was read. It has no say in a later job of the same profile."""

    def __init__(self, database: Database, uploads: Path, audit_row: AuditRow) -> None:
        self._database = database
        self._audit_row = audit_row
        self.shelf = UploadFolder(uploads)

    def submit(
        self, profile: Profile, files: Uploads, also: Callable[[Session], None] | None = None
    ) -> None:
        """`also` runs in the same transaction, and can refuse."""
        with self.shelf.adding(files) as keep_as, self._database.begin() as db:
            lock_failed_namesakes(db, profile)  # before `also` locks a session or a link
            db.add(profile)
            db.flush()
            if also:
                also(db)
            drop_failed_namesakes(db, profile)  # only now, as `also` may ask why one failed
            self._audit(db, profile, ".asked")
            keep_as(_take_on(profile, files))

    def submit_more(self, profile_id: str, files: Uploads, origin: Origin) -> Profile:
        with self.shelf.adding(files) as keep_as, self._database.begin() as db:
            profile = lock_profile(db, profile_id)
            require_idle(profile)
            require_readable(db, profile_id)
            profile.pending_since = now()
            # Taken under the lock, so that no two additions share a time.
            profile.pending = {**origin.model_dump(), "at": timestamp(profile.pending_since)}
            profile.progress = 0.0
            profile.attempts = 0
            profile.error = None
            self._audit(db, profile, ".asked")
            keep_as(_take_on(profile, files))
        return profile

    def upload_paths(self, job: Profile) -> list[Path]:
        return self.shelf.paths(_folder(job), len(job.upload_names))

    def discard_uploads(self, job: Profile) -> None:
        if job.pending_since:
            self.shelf.discard(_folder(job))

    def claim(self) -> Profile | None:
        """Leases the oldest job that nobody holds, and that this machine can do."""
        is_free = or_(Profile.leased_until.is_(None), Profile.leased_until < now())
        can_be_done = Profile.upload_seen_at.is_(None) | Profile.id.in_(self._ids_here())
        waiting = select(Profile.id).where(_IS_WAITING, is_free, can_be_done)
        first = waiting.order_by(Profile.pending_since).limit(1).with_for_update(skip_locked=True)
        with self._database.begin() as db:
            if (oldest := db.scalar(first)) is None:
                return None
            lease = update(Profile).filter_by(id=oldest).where(_IS_WAITING, is_free)
            lease = lease.values(leased_until=now() + LEASE, attempts=Profile.attempts + 1)
            return db.scalar(lease.returning(Profile))

    def renew(self, job: Profile, progress: float) -> bool:
        """False once the job has ended, was erased or went to another worker."""
        return self._change(job, progress=progress, leased_until=now() + LEASE)

    def release(self, job: Profile, counts: bool) -> None:
        """Hands it back. An attempt that a shutdown cut short does not count."""
        self._change(job, leased_until=None, attempts=job.attempts - (not counts))

    def finish(self, job: Profile, enrolment: Enrolment) -> None:
        with self._database.begin() as db:
            if profile := _still_waiting(db, job):
                self._audit(db, profile)
                finish(db, profile, enrolment)
        self.discard_uploads(job)

    def fail(self, job: Profile, error: MienError) -> None:
        """A profile that was ready stays as it was."""
        self.discard_uploads(job)  # first, as the disk may be full
        with self._database.begin() as db:
            if not (profile := _still_waiting(db, job)):
                return
            self._audit(db, profile, ".refused")
            profile.end_job(error.body()["error"])
            if profile.status == "ready":
                profile.progress = 1.0
                post_profile(db, "clips_refused", profile)
            else:
                profile.status = "failed"
                set_clips(db, profile.id, [])
                post_profile(db, "failed", profile)

    def discard_stray_uploads(self) -> None:
        """Those left without a job by a crash, or by an erasure on another machine."""
        self.shelf.sweep(lambda: [*map(_folder, self._jobs_here())])

    def vouch_for_uploads(self) -> None:
        """Lets other machines know that these still have one."""
        for job in self._jobs_here():
            if job.upload_seen_at and job.upload_seen_at < now() - VOUCH_EVERY:
                self._change(job, upload_seen_at=now())

    def fail_the_stranded(self, watching_since: datetime) -> None:
        """Those that no machine vouches for. After an outage, all get time to come back."""
        if watching_since < (cutoff := now() - STRANDED_AFTER):
            with self._database() as db:
                query = select(Profile).where(_IS_WAITING, Profile.upload_seen_at < cutoff)
                stranded = db.scalars(query).all()
            for job in stranded:
                self.fail(job, UPLOAD_LOST)

    def _audit(self, db: Session, job: Profile, stage: str = "") -> None:
        """Records a stage of the job under its sender's name. With no stage, it succeeded."""
        origin = Origin.model_validate(job.pending)
        actor = LINK_HOLDER if origin.method == "link" else origin.vouched_by
        action = "profile.add_clips" if job.status == "ready" else "profile.create"
        db.add(self._audit_row(actor, action + stage, job.id))

    def _ids_here(self) -> list[str]:
        return [name.partition("-")[0] for name in self.shelf.names()]

    def _jobs_here(self) -> list[Profile]:
        here = Profile.id.in_(self._ids_here())
        with self._database() as db:
            return list(db.scalars(select(Profile).where(_IS_WAITING, here)))

    def _change(self, job: Profile, **values: object) -> bool:
        as_read = {"id": job.id, "pending_since": job.pending_since, "attempts": job.attempts}
        change = update(Profile).filter_by(**as_read).values(**values)
        with self._database.begin() as db:
            return db.scalar(change.returning(Profile.id)) is not None


def _take_on(profile: Profile, files: Uploads) -> str:
    """Gives the name of their folder."""
    profile.upload_names = [printable(name[:MAX_FILE_NAME]) for name, _ in files]
    profile.upload_seen_at = now() if files else None
    return _folder(profile)


def _folder(job: Profile) -> str:
    return f"{job.id}-{job.pending_since:%Y%m%d%H%M%S%f}"


def _still_waiting(db: Session, job: Profile) -> Profile | None:
    profile = locked(db, Profile, job.id)
    return profile if profile and profile.pending_since == job.pending_since else None
