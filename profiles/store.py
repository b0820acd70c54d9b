"""The store of people."""

from collections.abc import Sequence

from sqlalchemy import delete, func, or_, select
from sqlalchemy.orm import Session, undefer

from common.errors import MienError
from common.times import now
from detector.features import FEATURES_VERSION, OLDEST_READABLE_FEATURES, Features
from detector.reference import Reference
from detector.weights.checkpoint import Checkpoint
from profiles.enrolment.fit import Enrolment
from profiles.names import tidy, unknown_profile
from profiles.search import is_named_like
from profiles.tables import Clip, Fit, Profile, Status
from storage.database import Database, Table, locked
from storage.outbox import post_profile
from storage.paging import DateFilter, Page, Paging

_WHY_NOT_READY = {
    "processing": "This profile's status is processing. Wait until it is ready.",
    "failed": "This profile's status is failed. Enrol the person again.",
    "suspended": (
        "This profile is suspended, because the first contact that it was made from was rejected. "
        "Approve that call to use it again, or enrol the person anew."
    ),
}


class ProfileFilter(DateFilter):
    name: str | None = None
    search: str | None = None
    status: Status | None = None


class ProfileStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, profile: Profile, enrolment: Enrolment, audit_entry: Table) -> None:
        with self._database.begin() as db:
            drop_failed_namesakes(db, profile)
            db.add_all([profile, audit_entry])
            db.flush()
            finish(db, profile, enrolment)

    def all(self) -> list[Profile]:
        with self._database() as db:
            return list(db.scalars(select(Profile).order_by(Profile.created_at.desc())))

    def page(self, paging: Paging, only: ProfileFilter) -> Page[Profile]:
        conditions = only.conditions(Profile)
        if only.name is not None:
            conditions.append(or_(Profile.name == tidy(only.name), Profile.id == only.name))
        if only.search is not None:
            with self._database() as db:
                conditions.append(is_named_like(db, Profile, only.search))
        return paging.of(self._database, Profile, *conditions, status=only.status)

    def get(self, profile_id: str) -> Profile:
        with self._database() as db:
            return _found(db.get(Profile, profile_id), profile_id)

    def reference(self, profile_id: str, checkpoint: Checkpoint) -> Reference | None:
        """What a call is compared with. None while the profile waits for a refit."""
        query = select(Profile).filter_by(id=profile_id).options(undefer(Profile.reference))
        with self._database() as db:
            profile = _found(db.scalar(query), profile_id)
            if profile.status != "ready":
                raise not_ready(profile)
            require_readable(db, profile_id)
            is_last = profile.checkpoint == checkpoint.id
            fit = profile if is_last else db.get(Fit, (profile_id, checkpoint.id))
            return Reference.from_bytes(fit.reference) if fit and fit.reference else None

    def clips(self, profile_id: str) -> list[Features]:
        return [Features.from_bytes(content) for content in self.readable_clips(profile_id)]

    def readable_clips(self, profile_id: str) -> Sequence[bytes]:
        with self._database() as db:
            require_readable(db, profile_id)
        return self.packed_clips(profile_id)

    def packed_clips(self, profile_id: str) -> Sequence[bytes]:
        query = select(Clip.features).filter_by(profile_id=profile_id).order_by(Clip.position)
        with self._database() as db:
            return db.scalars(query).all()


def lock_profile(db: Session, profile_id: str) -> Profile:
    return _found(locked(db, Profile, profile_id), profile_id)


def not_ready(profile: Profile) -> MienError:
    return MienError("profile_not_ready", _WHY_NOT_READY[profile.status])


def require_idle(profile: Profile) -> None:
    """Its clips may change only while it is ready and no others are being added."""
    if profile.status != "ready":
        raise not_ready(profile)
    if profile.pending:
        raise MienError("profile_busy", "Clips are being added to this profile. Wait for those.")


def require_readable(db: Session, profile_id: str) -> None:
    for version in db.scalars(select(Clip.features_version).filter_by(profile_id=profile_id)).all():
        if version > FEATURES_VERSION:
            remedy = "A newer version of mien measured it. Upgrade this one"
        elif version < OLDEST_READABLE_FEATURES:
            remedy = "Enrol the person anew"
        else:
            continue
        raise MienError(
            "profile_outdated",
            f"This profile holds features of version {version}, and this mien reads versions "
            f"{OLDEST_READABLE_FEATURES} to {FEATURES_VERSION}. {remedy}.",
        )


def drop_failed_namesakes(db: Session, new: Profile) -> None:
    """A new try replaces the failed ones, which hold nothing but the name and an error."""
    for profile in lock_failed_namesakes(db, new):
        db.delete(profile)
    db.flush()


def lock_failed_namesakes(db: Session, new: Profile) -> list[Profile]:
    failed = select(Profile.id).filter_by(name=new.name, status="failed").order_by(Profile.id)
    found = [locked(db, Profile, profile_id) for profile_id in db.scalars(failed).all()]
    return [profile for profile in found if profile]


def set_clips(db: Session, profile_id: str, clips: Sequence[Features]) -> None:
    db.execute(delete(Clip).filter_by(profile_id=profile_id))
    _append_clips(db, profile_id, clips)


def _append_clips(db: Session, profile_id: str, clips: Sequence[Features]) -> None:
    last = db.scalar(select(func.max(Clip.position)).filter_by(profile_id=profile_id))
    db.add_all(
        Clip(
            profile_id=profile_id,
            position=position,
            features=clip.to_bytes(),
            features_version=FEATURES_VERSION,
        )
        for position, clip in enumerate(clips, 0 if last is None else last + 1)
    )


def note_features_version(db: Session, profile: Profile) -> None:
    oldest = select(func.min(Clip.features_version)).filter_by(profile_id=profile.id)
    profile.features_version = db.scalar(oldest)


def forget_fits(db: Session, profile: Profile) -> None:
    """Those for other checkpoints, once its clips have changed."""
    db.execute(delete(Fit).filter_by(profile_id=profile.id))


def _found(profile: Profile | None, profile_id: str) -> Profile:
    if profile is None:
        raise unknown_profile(profile_id)
    return profile


def finish(db: Session, profile: Profile, enrolment: Enrolment) -> None:
    """Ends the profile's job, with its new clips and its new fit."""
    if profile.status == "ready":
        happening = "clips_added"
        # One clip for each video. The earlier rows stay, with the version that measured them.
        size = len(profile.upload_names)
        _append_clips(db, profile.id, enrolment.clips[-size:])
        profile.addition_sizes = [*profile.addition_sizes, size]
    else:
        happening = "ready"
        set_clips(db, profile.id, enrolment.clips)
    profile.enrolments = [*profile.enrolments, profile.pending or {}]
    profile.status = "ready"
    profile.progress = 1.0
    profile.last_used_at = now()
    profile.end_job(error=None)
    set_reference(profile, enrolment)
    note_features_version(db, profile)
    forget_fits(db, profile)
    post_profile(db, happening, profile)


def set_reference(profile: Profile, enrolment: Enrolment) -> None:
    profile.speech_seconds = enrolment.speech_seconds
    profile.checkpoint = enrolment.checkpoint
    profile.basis = enrolment.basis
    profile.reference = enrolment.reference.to_bytes()
