"""The footage that was added to a profile after its enrolment, and taking it out again."""

import hashlib

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from common.errors import MienError
from detector.features import Features
from detector.measures.speech import speech_seconds
from profiles.consent import Origin
from profiles.duplicates import forget_prints
from profiles.enrolment.footage import MIN_SPEECH_SECONDS
from profiles.store import (
    forget_fits,
    note_features_version,
    post_profile,
    refuse,
    require_idle,
    settle_call,
)
from profiles.tables import UNFITTED, Clip, Profile

_CALL_REJECTED = MienError(
    "call_rejected", "A call that was added to the profile was rejected during the measuring."
)


class Addition(Origin):
    id: str
    clips: int | None  # None for one from before mien recorded which clips came with it


def additions_of(profile: Profile) -> list[Addition]:
    """The additions, oldest first."""
    origins = profile.enrolments[1:]
    unknown: list[int | None] = [None] * (len(origins) - len(profile.addition_sizes))
    sizes = [*unknown, *profile.addition_sizes]
    return [
        Addition.model_validate({**origin, "id": _id_of(profile, origin), "clips": size})
        for origin, size in zip(origins, sizes, strict=True)
    ]


def take_out(db: Session, profile: Profile, addition_id: str, keep_clips: int | None) -> None:
    """Deletes an addition's clips, and every fit that was made with them. Needs the lock.

    Additions whose clips are unknown go together, and `keep_clips` says where they begin.
    """
    additions = additions_of(profile)
    number = next((n for n, one in enumerate(additions) if one.id == addition_id), None)
    if number is None:
        raise MienError(
            "addition_not_found",
            "This profile has no such addition. It may have been taken out already.",
        )
    require_idle(profile)
    _remove(db, profile, additions, number, keep_clips)


def take_out_call(db: Session, profile: Profile, session_id: str, actor: str) -> bool:
    """Undoes a call's addition, however far it has come. True if clips went. Needs the lock."""
    additions = additions_of(profile)
    number = next((n for n, one in enumerate(additions) if one.session_id == session_id), None)
    if number is not None:
        _remove(db, profile, additions, number, keep_clips=None)
    # Other footage that is being measured would be fitted together with this call.
    if profile.pending and (number is not None or profile.pending_call == session_id):
        refuse(db, profile, _CALL_REJECTED, actor)
    return number is not None


def _remove(
    db: Session, profile: Profile, additions: list[Addition], number: int, keep_clips: int | None
) -> None:
    in_order = select(Clip.position).filter_by(profile_id=profile.id).order_by(Clip.position)
    positions = db.scalars(in_order).all()
    if size := additions[number].clips:
        if keep_clips is not None:
            raise MienError(
                "invalid_request", "This addition's clips are known. Name none to keep."
            )
        end = len(positions) - sum(later.clips or 0 for later in additions[number + 1 :])
        gone = positions[end - size : end]
        kept = [one for one in additions if one is not additions[number]]
    else:
        kept = [one for one in additions if one.clips]
        end = len(positions) - sum(profile.addition_sizes)
        start = _checked_keep(keep_clips, most=end - (len(additions) - len(kept)))
        _require_enough_speech(db, profile, before=positions[start])
        gone = positions[start:end]

    db.execute(delete(Clip).filter_by(profile_id=profile.id).where(Clip.position.in_(gone)))
    origins = [one.model_dump(exclude={"id", "clips"}) for one in kept]
    profile.enrolments = [profile.enrolments[0], *origins]
    profile.addition_sizes = [one.clips for one in kept if one.clips]
    profile.checkpoint = UNFITTED
    profile.reference = profile.speech_seconds = profile.survey = profile.error = None
    settle_call(db, additions[number].session_id, "taken_out")
    forget_fits(db, profile)
    forget_prints(db, [profile.id])
    note_features_version(db, profile)
    post_profile(db, "clips_removed", profile)


def _id_of(profile: Profile, origin: dict[str, str]) -> str:
    """An id from the addition's time, which is unique: a profile takes one addition at a time."""
    digest = hashlib.sha256(f"{profile.id} {origin['at']}".encode()).hexdigest()
    return f"add_{digest[:24]}"


def _checked_keep(keep_clips: int | None, most: int) -> int:
    if keep_clips is None or not 1 <= keep_clips <= most:
        raise MienError(
            "addition_not_separable",
            "An earlier version of mien stored this addition, and did not record which videos came "
            "with it. All such additions of this profile must go together. Give the number of "
            f"videos that the person first enrolled with, from 1 to {most}, as the clips to keep. "
            "If you are not sure, 1 is always safe.",
        )
    return keep_clips


def _require_enough_speech(db: Session, profile: Profile, before: int) -> None:
    first = select(Clip.features).filter_by(profile_id=profile.id).where(Clip.position < before)
    speech = speech_seconds([Features.from_bytes(clip) for clip in db.scalars(first)])
    if speech < MIN_SPEECH_SECONDS:
        raise MienError(
            "too_little_speech",
            f"The clips to keep hold {speech:.1f} s of speech, and an enrolment has at least "
            f"{MIN_SPEECH_SECONDS} s. Keep one more, or erase the profile and enrol anew.",
        )
