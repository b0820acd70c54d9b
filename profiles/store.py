"""The changes to a stored profile, as steps inside a transaction that a service holds."""

from collections.abc import Callable, Sequence

from sqlalchemy import delete, func, select, update
from sqlalchemy.orm import Session

from common.errors import MienError
from common.times import now
from detector.features import FEATURES_VERSION, OLDEST_READABLE_FEATURES, Features
from profiles.consent import Origin
from profiles.duplicates import Duplicates
from profiles.enrolment.fit import Enrolment
from profiles.names import unknown_profile
from profiles.strength import Survey
from profiles.tables import AdditionStatus, CallAddition, Clip, Fit, Profile
from storage import audit, outbox
from storage.database import locked

LINK_HOLDER = "invitee link"  # in the audit log

_WHY_NOT_READY = {
    "processing": "This profile's status is processing. Wait until it is ready.",
    "failed": "This profile's status is failed. Enrol the person again.",
    "suspended": (
        "This profile is suspended, because the first contact that it was made from was rejected. "
        "Approve that call to use it again, or enrol the person anew."
    ),
}


def lock_profile(db: Session, profile_id: str) -> Profile:
    return found(locked(db, Profile, profile_id), profile_id)


def require_ready(profile: Profile) -> None:
    if profile.status != "ready":
        raise MienError("profile_not_ready", _WHY_NOT_READY[profile.status])


def require_idle(profile: Profile) -> None:
    """Refuses a change of clips unless the profile is ready and no others are being added."""
    require_ready(profile)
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


def add(db: Session, new: Profile, also: Callable[[Session], None] | None = None) -> None:
    """Stores a new profile in place of the failed tries under its name, which hold no features."""
    failed = select(Profile.id).filter_by(name=new.name, status="failed").order_by(Profile.id)
    # Profiles are locked first, before `also` locks a session or a link.
    namesakes = [locked(db, Profile, profile_id) for profile_id in db.scalars(failed).all()]
    db.add(new)
    db.flush()
    if also:
        also(db)  # which may ask why one of them failed
    for profile in filter(None, namesakes):
        db.delete(profile)
    db.flush()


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
    """Deletes the fits for other checkpoints, once the clips have changed."""
    db.execute(delete(Fit).filter_by(profile_id=profile.id))


def found(profile: Profile | None, profile_id: str) -> Profile:
    if profile is None:
        raise unknown_profile(profile_id)
    return profile


def post_profile(db: Session, happening: str, profile: Profile) -> None:
    """Queues a webhook about the profile."""
    code = profile.error["code"] if profile.error else None
    data = {"reference": profile.case_reference, "status": profile.status, "error_code": code}
    outbox.post(db, f"profile.{happening}", profile.id, **data, duplicates=profile.duplicates or [])


def audit_job(db: Session, job: Profile, stage: str = "", actor: str | None = None) -> None:
    """Records a stage of an enrolment, by default under its sender. With no stage, it succeeded."""
    origin = Origin.model_validate(job.pending)
    sender = LINK_HOLDER if origin.method == "link" else origin.vouched_by
    action = "profile.add_clips" if job.status == "ready" else "profile.create"
    audit.record(db, actor or sender, action + stage, job.id)


def settle_call(
    db: Session, session_id: str | None, status: AdditionStatus, error: MienError | None = None
) -> None:
    """Notes what came of a call's addition, if this is one, and deletes the waiting features."""
    if session_id:
        outcome = {"status": status, "error": error and error.body()["error"], "features": None}
        db.execute(update(CallAddition).filter_by(session_id=session_id).values(outcome))


def refuse(db: Session, profile: Profile, error: MienError, actor: str | None = None) -> None:
    """Ends the profile's job with an error. A profile that was ready stays as it was."""
    audit_job(db, profile, ".refused", actor)
    settle_call(db, profile.pending_call, "refused", error)
    profile.end_job(error.body()["error"])
    if profile.status == "ready":
        profile.progress = 1.0
        post_profile(db, "clips_refused", profile)
    else:
        profile.status = "failed"
        set_clips(db, profile.id, [])
        post_profile(db, "failed", profile)


def finish(db: Session, profile: Profile, enrolment: Enrolment, duplicates: Duplicates) -> None:
    """Ends the profile's job, with its new clips and its new fit."""
    duplicates.note(db, profile, enrolment.reference)
    audit_job(db, profile)
    if profile.status == "ready":
        happening = "clips_added"
        # One clip for each video or call. Earlier rows stay, with the version that measured them.
        size = 1 if profile.pending_call else len(profile.upload_names)
        settle_call(db, profile.pending_call, "added")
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
    profile.survey = Survey.of(enrolment.clips, enrolment.reference).model_dump()
    note_features_version(db, profile)
    forget_fits(db, profile)
    post_profile(db, happening, profile)


def set_reference(profile: Profile, enrolment: Enrolment) -> None:
    profile.speech_seconds = enrolment.speech_seconds
    profile.checkpoint = enrolment.checkpoint
    profile.basis = enrolment.basis
    profile.reference = enrolment.reference.to_bytes()
    profile.survey = None  # a new fit may serve other checks
