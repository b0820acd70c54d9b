"""Enrolments that wait in the database. A lease gives each to one worker at a time."""

import shutil
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import BinaryIO

from sqlalchemy import Update, or_, select, update

from detector.errors import MienError
from profiles.database import Database, now
from profiles.tables import Profile

LEASE = timedelta(seconds=60)
MAX_ATTEMPTS = 2
STRAY_UPLOAD_AGE = timedelta(minutes=10)  # a younger one may be about to get its row


class EnrolmentJobs:
    def __init__(self, database: Database, uploads: Path) -> None:
        self._database = database
        self._uploads = uploads

    def submit(self, profile: Profile, files: Sequence[tuple[str, BinaryIO]]) -> None:
        profile.upload_names = [name for name, _ in files]
        try:
            (self._uploads / profile.id).mkdir(mode=0o700, parents=True)
            for path, (_, content) in zip(self.upload_paths(profile), files, strict=True):
                with path.open("wb") as file:
                    shutil.copyfileobj(content, file)
            with self._database.begin() as db:
                db.add(profile)
        except BaseException:
            self.discard_uploads(profile.id)
            raise

    def upload_paths(self, profile: Profile) -> list[Path]:
        """Numbered: a name that a user chose never becomes a path."""
        folder = self._uploads / profile.id
        return [folder / str(number) for number in range(len(profile.upload_names))]

    def discard_uploads(self, profile_id: str) -> None:
        shutil.rmtree(self._uploads / profile_id, ignore_errors=True)

    def claim(self) -> Profile | None:
        """Leases the oldest job that nobody holds."""
        is_free = or_(Profile.leased_until.is_(None), Profile.leased_until < now())
        waiting = select(Profile.id).filter_by(status="processing").where(is_free)
        with self._database.begin() as db:
            oldest = db.scalar(waiting.order_by(Profile.created_at).limit(1))
            if oldest is None:
                return None
            lease = _job(oldest).where(is_free).values(leased_until=now() + LEASE)
            return db.scalar(lease.values(attempts=Profile.attempts + 1).returning(Profile))

    def report(self, profile_id: str, progress: float) -> None:
        """Progress also renews the lease."""
        self._execute(_job(profile_id).values(progress=progress, leased_until=now() + LEASE))

    def is_held(self, profile_id: str) -> bool:
        """False once the job was deleted, or its worker has stopped reporting."""
        with self._database() as db:
            until = db.scalar(select(Profile.leased_until).filter_by(id=profile_id))
        return until is not None and until > now()

    def release(self, profile_id: str) -> None:
        """Hands back a job that was interrupted through no fault of its own."""
        self._execute(_job(profile_id).values(leased_until=None, attempts=Profile.attempts - 1))

    def fail(self, profile_id: str, error: MienError) -> None:
        """Has no effect on a job that has already ended."""
        self.discard_uploads(profile_id)
        outcome = {"status": "failed", "error": error.body()["error"], "upload_names": []}
        self._execute(_job(profile_id).values(outcome))

    def discard_stray_uploads(self) -> None:
        """Those that a crash left without a job."""
        with self._database() as db:
            wanted = set(db.scalars(select(Profile.id).filter_by(status="processing")))
        cutoff = (now() - STRAY_UPLOAD_AGE).timestamp()
        for folder in self._uploads.glob("*"):
            if folder.name not in wanted and folder.stat().st_mtime < cutoff:
                self.discard_uploads(folder.name)

    def _execute(self, statement: Update) -> None:
        with self._database.begin() as db:
            db.execute(statement)


def _job(profile_id: str) -> Update:
    return update(Profile).filter_by(id=profile_id, status="processing")
