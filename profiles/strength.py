"""How strong a profile is, and what would improve it, from what was measured in its footage.

The level sums up the advice. It is no error rate: nobody has measured one for each level.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field

from detector.checks.base import Check
from detector.checks.catalogue import CHECKS
from detector.face.closeups import detail
from detector.features import Features
from detector.measures.clarity import USUAL_SHARPNESS, is_small
from detector.reference import Reference
from detector.units import FPS
from profiles.tables import Profile

LITTLE_SPEECH_SECONDS = 20
AMPLE_SPEECH_SECONDS = 50  # what a minute of talking holds
ANOTHER_DAY_AFTER = timedelta(hours=12)  # so that midnight, in any zone, makes no second day

_ENROLLING_CHECKS = [check for check in CHECKS if type(check).enrol is not Check.enrol]


class Survey(BaseModel):
    """What a profile's clips hold. It is stored, so that showing a profile reads no clip."""

    clips: int
    seconds: float  # with the pauses
    face_pixels: int
    detail: float
    sharpness: float
    check_keys: list[str]  # of the checks whose measurements it has

    @classmethod
    def of(cls, clips: Sequence[Features], reference: Reference) -> "Survey":
        landmarks = np.concatenate([clip.landmarks[clip.visible][::FPS] for clip in clips])
        radii = np.concatenate([clip.placement[clip.visible, 2][::FPS] for clip in clips])
        return cls(
            clips=len(clips),
            seconds=sum(map(len, clips)) / FPS,
            face_pixels=round(float(np.median(np.ptp(landmarks[..., 0], axis=1) * radii))),
            detail=detail(landmarks, radii),
            sharpness=reference.sharpness,
            check_keys=[
                check.key
                for check in CHECKS
                if check.enrolled(reference)
                and all(any(x.rows(clip).any() for clip in clips) for x in check.extractors)
            ],
        )


class Improvement(BaseModel):
    """One thing that a profile lacks, and how to add it."""

    code: Literal["more_speech", "larger_face", "sharper_picture", "missing_checks", "another_day"]
    message: str


class Strength(BaseModel):
    """What a profile was made from, and what would improve it."""

    level: Literal["weak", "fair", "strong"] = Field(
        description=f"`weak` with under {LITTLE_SPEECH_SECONDS} s of speech, or a small or blurred "
        "face. `strong` with no `improvements`. It is no error rate."
    )
    clips: int = Field(description="The videos and calls in it.")
    days: int = Field(
        description="The separate days on which they came. mien cannot tell when a video was made."
    )
    face_pixels: int = Field(description="The usual width of the face.")
    is_sharp: bool
    missing_checks: list[str] = Field(description="The checks that it has no measurements for.")
    improvements: list[Improvement] = Field(description="The most useful first.")


def strength_of(profile: Profile) -> Strength | None:
    """None until the profile is fitted and surveyed."""
    if not profile.survey or profile.speech_seconds is None:
        return None
    survey = Survey.model_validate(profile.survey)
    missing = [check for check in _ENROLLING_CHECKS if check.key not in survey.check_keys]
    days = separate_days([datetime.fromisoformat(part["at"]) for part in profile.enrolments])
    titles = [check.wording.title for check in missing]
    improvements = list(_improvements(survey, profile.speech_seconds, titles, days))
    is_weak = (
        profile.speech_seconds < LITTLE_SPEECH_SECONDS
        or is_small(survey.detail)
        or _is_blurred(survey)
    )
    return Strength(
        level="weak" if is_weak else "fair" if improvements else "strong",
        clips=survey.clips,
        days=days,
        face_pixels=survey.face_pixels,
        is_sharp=not _is_blurred(survey),
        missing_checks=[check.name for check in missing],
        improvements=improvements,
    )


def separate_days(times: Sequence[datetime]) -> int:
    firsts: list[datetime] = []
    for time in sorted(times):
        if not firsts or time - firsts[-1] >= ANOTHER_DAY_AFTER:
            firsts.append(time)
    return len(firsts)


def _is_blurred(survey: Survey) -> bool:
    return survey.sharpness < USUAL_SHARPNESS


def _improvements(
    survey: Survey, speech: float, missing: Sequence[str], days: int
) -> Iterator[Improvement]:
    if is_small(survey.detail):
        yield Improvement(
            code="larger_face",
            message=f"The face is only {survey.face_pixels} pixels wide. Add a video that was "
            "recorded closer to the camera.",
        )
    if _is_blurred(survey):
        yield Improvement(
            code="sharper_picture",
            message="The picture is blurred. Add a video from a clean lens, in good light.",
        )
    if speech < AMPLE_SPEECH_SECONDS:
        yield Improvement(
            code="more_speech",
            message=f"It has under {AMPLE_SPEECH_SECONDS} s of speech. Add a video, or a call that "
            "ended genuine.",
        )
    if missing:
        yield Improvement(
            code="missing_checks",
            message=f"It has no measurements for {' or '.join(missing)}. A new video adds them, if "
            "the server has all its models installed.",
        )
    if days < 2:
        yield Improvement(
            code="another_day",
            message="All its footage came on one day. Unless that was recorded on several days, "
            "add a video or a genuine call from another day.",
        )
