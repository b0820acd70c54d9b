"""The store of people."""

from collections.abc import Sequence

from sqlalchemy import delete, or_, select
from sqlalchemy.orm import Session, undefer

from detector.checkpoint import Checkpoint
from detector.errors import MienError
from detector.features import Features
from detector.reference import Reference
from profiles.database import Database, locked, now
from profiles.enrolment import Enrolment
from profiles.names import tidy, unknown_profile
from profiles.outbox import post_profile
from profiles.paging import Page, Paging
from profiles.tables import Clip, Fit, Profile, Status

_WHY_NOT_READY = {
    "processing": "This profile's status is processing. Wait until it is ready.",
    "failed": "This profile's status is failed. Enrol the person again.",
    "suspended": (
        "This profile is suspended, because the first contact that it was made from was rejected. "
        "Approve that call to use it again, or enrol the person anew."
    ),
}


class ProfileStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, profile: Profile, enrolment: Enrolment) -> None:
        with self._database.begin() as db:
            db.add(profile)
            db.flush()
            finish(db, profile, enrolment)

    def all(self) -> list[Profile]:
        with self._database() as db:
            return list(db.scalars(select(Profile).order_by(Profile.created_at.desc())))

    def page(self, paging: Paging, name: str | None, status: Status | None) -> Page[Profile]:
        named = [or_(Profile.name == tidy(name), Profile.id == name)] if name else []
        return paging.of(self._database, Profile, *named, status=status)

    def get(self, profile_id: str) -> Profile:
        with self._database() as db:
            return _found(db.get(Profile, profile_id), profile_id)

    def reference(self, profile_id: str, checkpoint: Checkpoint) -> Reference | None:
        """What a call is compared with. None until the profile is refitted to this checkpoint."""
        query = select(Profile).filter_by(id=profile_id).options(undefer(Profile.reference))
        with self._database() as db:
            profile = _found(db.scalar(query), profile_id)
            if profile.status != "ready":
                raise not_ready(profile)
            is_last = profile.checkpoint == checkpoint.id
            fit = profile if is_last else db.get(Fit, (profile_id, checkpoint.id))
            return Reference.from_bytes(fit.reference) if fit and fit.reference else None

    def clips(self, profile_id: str) -> list[Features]:
        return [Features.from_bytes(content) for content in self.packed_clips(profile_id)]

    def packed_clips(self, profile_id: str) -> Sequence[bytes]:
        query = select(Clip.features).filter_by(profile_id=profile_id).order_by(Clip.position)
        with self._database() as db:
            return db.scalars(query).all()


def lock_profile(db: Session, profile_id: str) -> Profile:
    return _found(locked(db, Profile, profile_id), profile_id)


def not_ready(profile: Profile) -> MienError:
    return MienError("profile_not_ready", _WHY_NOT_READY[profile.status])


def set_clips(db: Session, profile_id: str, clips: Sequence[Features]) -> None:
    db.execute(delete(Clip).filter_by(profile_id=profile_id))
    db.add_all(
        Clip(profile_id=profile_id, position=position, features=clip.to_bytes())
        for position, clip in enumerate(clips)
    )


def _found(profile: Profile | None, profile_id: str) -> Profile:
    if profile is None:
        raise unknown_profile(profile_id)
    return profile


def finish(db: Session, profile: Profile, enrolment: Enrolment) -> None:
    """Ends the profile's job. Its fits to other checkpoints lack the new clips, and go."""
    happening = "clips_added" if profile.status == "ready" else "ready"
    profile.enrolments = [*profile.enrolments, profile.pending or {}]
    profile.status, profile.progress, profile.last_used_at = "ready", 1.0, now()
    profile.end_job(error=None)
    set_reference(profile, enrolment)
    set_clips(db, profile.id, enrolment.clips)
    db.execute(delete(Fit).filter_by(profile_id=profile.id))
    post_profile(db, happening, profile)


def set_reference(profile: Profile, enrolment: Enrolment) -> None:
    profile.speech_seconds = enrolment.speech_seconds
    profile.checkpoint, profile.basis = enrolment.checkpoint, enrolment.basis
    profile.reference = enrolment.reference.to_bytes()
