"""The store of people."""

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from detector.checkpoint import Checkpoint
from detector.errors import MienError
from detector.features import Features
from detector.reference import Reference
from profiles.database import Database
from profiles.enrolment import Enrolment
from profiles.names import unknown_profile
from profiles.tables import Clip, Profile


class ProfileStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, profile: Profile, enrolment: Enrolment | None = None) -> None:
        with self._database.begin() as db:
            db.add(profile)
            if enrolment:
                db.flush()
                _attach(db, profile, enrolment)

    def finish(self, profile_id: str, enrolment: Enrolment) -> None:
        """Makes a stored profile ready, all at once."""
        with self._database.begin() as db:
            _attach(db, _get(db, profile_id), enrolment)

    def all(self) -> list[Profile]:
        with self._database() as db:
            return list(db.scalars(select(Profile).order_by(Profile.created_at.desc())))

    def get(self, profile_id: str) -> Profile:
        with self._database() as db:
            return _get(db, profile_id)

    def reference(self, profile_id: str, checkpoint: Checkpoint) -> Reference:
        """What a call is compared with."""
        with self._database() as db:
            profile = _get(db, profile_id)
            if profile.reference is None:
                raise _not_ready(profile)
            if profile.checkpoint != checkpoint.id:
                raise MienError(
                    "profile_outdated",
                    "This profile was fitted to other weights. Run `mien profiles refit`; "
                    "it needs no new video.",
                )
            return Reference.from_bytes(profile.reference)

    def clips(self, profile_id: str) -> list[Features]:
        query = select(Clip.features).filter_by(profile_id=profile_id).order_by(Clip.position)
        with self._database() as db:
            return [Features.from_bytes(content) for content in db.scalars(query)]

    def delete(self, profile_id: str) -> None:
        with self._database.begin() as db:
            db.delete(_get(db, profile_id))


def _get(db: Session, profile_id: str) -> Profile:
    if profile := db.get(Profile, profile_id):
        return profile
    raise unknown_profile(profile_id)


def _not_ready(profile: Profile) -> MienError:
    remedy = "Enrol the person again" if profile.status == "failed" else "Wait until it is ready"
    return MienError("profile_not_ready", f"This profile's status is {profile.status}. {remedy}.")


def _attach(db: Session, profile: Profile, enrolment: Enrolment) -> None:
    profile.status, profile.progress, profile.upload_names = "ready", 1.0, []
    profile.speech_seconds = enrolment.speech_seconds
    profile.checkpoint, profile.basis = enrolment.checkpoint, enrolment.basis
    profile.reference = enrolment.reference.to_bytes()
    db.execute(delete(Clip).filter_by(profile_id=profile.id))
    db.add_all(
        Clip(profile_id=profile.id, position=position, features=clip.to_bytes())
        for position, clip in enumerate(enrolment.clips)
    )
