"""Jobs that wait in the database, while their uploads lie on the machine that received them."""

from abc import ABC, abstractmethod
from datetime import datetime, timedelta
from pathlib import Path
from typing import Generic, TypeVar

from sqlalchemy import ColumnElement, and_, select, update
from sqlalchemy.orm import Session

from common.errors import MienError
from common.text import printable
from common.times import now
from profiles.tables import UploadJob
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
    "The upload is gone, or the server that held it has not come back. Send it again.",
)

Job = TypeVar("Job", bound=UploadJob)


class UploadJobs(ABC, Generic[Job]):
    """One table's queue. A lease gives each job to one worker, where its upload lies.

    A `job` is a row as it was read, and affects no later job of that row. No two queues may share
    a folder of uploads, as each deletes what it does not know.
    """

    def __init__(self, table: type[Job], database: Database, uploads: UploadFolder) -> None:
        self._table = table
        self._queue = JobQueue(table, table.id, table.leased_until, LEASE)
        self._is_waiting = table.pending_since.is_not(None)
        self._database = database
        self.uploads = uploads

    @abstractmethod
    def fail(self, job: Job, error: MienError) -> None:
        """Ends the job for good, and discards its uploads."""

    def upload_paths(self, job: Job) -> list[Path]:
        return self.uploads.paths(_folder(job), len(job.upload_names))

    def discard_uploads(self, job: Job) -> None:
        if job.pending_since:
            self.uploads.discard(_folder(job))

    def claim(self) -> Job | None:
        """Leases the oldest job that nobody holds, and that this machine can do."""
        table = self._table
        can_be_done = self._is_waiting & (table.upload_seen_at.is_(None) | self._is_here())
        with self._database.begin() as db:
            jobs = self._queue.claim(
                db, can_be_done, order=[table.pending_since], attempts=table.attempts + 1
            )
        return jobs[0] if jobs else None

    def renew(self, job: Job, progress: float) -> bool:
        """Extends the lease. False once the job has ended, was erased or went to another worker."""
        with self._database.begin() as db:
            return self._queue.renew(db, self._as_read(job), progress=progress)

    def release(self, job: Job, counts: bool, wait: timedelta | None = None) -> None:
        """Hands the job back. An attempt that a shutdown cut short does not count."""
        with self._database.begin() as db:
            self._queue.release(db, self._as_read(job), wait, attempts=job.attempts - (not counts))

    def discard_stray_uploads(self) -> None:
        """Deletes those that a crash, or an erasure on another machine, left without a job."""
        self.uploads.sweep(lambda: [*map(_folder, self._waiting(self._is_here()))])

    def mark_uploads_seen(self) -> None:
        """Lets other machines know that this one still holds its uploads."""
        is_due = self._table.upload_seen_at < now() - MARK_SEEN_EVERY
        for job in self._waiting(self._is_here() & is_due):
            with self._database.begin() as db:
                seen = update(self._table).where(self._as_read(job))
                db.execute(seen.values(upload_seen_at=now()))

    def fail_lost_uploads(self, watching_since: datetime) -> None:
        """Fails jobs whose upload no machine has seen. After an outage, all get time to return."""
        if watching_since < (cutoff := now() - LOST_AFTER):
            for job in self._waiting(self._table.upload_seen_at < cutoff):
                self.fail(job, UPLOAD_LOST)

    def _still_waiting(self, db: Session, job: Job) -> Job | None:
        """The job's row under a lock, unless the job has ended."""
        row = locked(db, self._table, job.id)
        return row if row and row.pending_since == job.pending_since else None

    def _as_read(self, job: Job) -> ColumnElement[bool]:
        table = self._table
        is_this_job = table.id == job.id, table.pending_since == job.pending_since
        return and_(*is_this_job, table.attempts == job.attempts)

    def _is_here(self) -> ColumnElement[bool]:
        return self._table.id.in_([name.partition("-")[0] for name in self.uploads.names()])

    def _waiting(self, which: ColumnElement[bool]) -> list[Job]:
        with self._database() as db:
            return list(db.scalars(select(self._table).where(self._is_waiting, which)))


def note_uploads(job: UploadJob, files: Uploads) -> str:
    """Notes the files in the job, and gives the name of their folder."""
    job.upload_names = [printable(name[:MAX_FILE_NAME]) for name, _ in files]
    job.upload_seen_at = now() if files else None
    return _folder(job)


def _folder(job: UploadJob) -> str:
    return f"{job.id}-{job.pending_since:%Y%m%d%H%M%S%f}"
