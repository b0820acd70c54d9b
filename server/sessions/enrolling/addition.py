"""When a genuine call may be added to its profile, and handing it over."""

import math
from collections.abc import Collection, Sequence

from common.errors import MienError
from detector.features import Features
from detector.units import FPS
from profiles.strength import Survey
from profiles.tables import CallAddition, Profile
from server.sessions import journal, traces
from server.sessions.journal import Body, Change
from server.tables import CallSession
from streaming.media.file_source import MAX_MINUTES
from streaming.verdict.tally import MIN_SPEECH_TO_ACCUSE

MIN_SECONDS = math.ceil(MIN_SPEECH_TO_ACCUSE)  # or its admission could find nothing suspect
MIN_SCORE = 0.5  # of every window that a second was in

_TRIED = {
    "processing": "This call is being added to the profile.",
    "added": "This call is in the profile already.",
    "refused": "This call was refused when it was tried against the profile.",
    "taken_out": "This call was taken out of the profile, and its measurements were deleted.",
}


def why_not_add(session: CallSession) -> str | None:
    """Why this call cannot be added to its profile now, or None if it can."""
    if session.is_person_erased:
        return "The person was erased, and with them all that was measured in this call."
    if not (profile := session.profile):
        return "A first contact has no profile to be added to."
    if session.addition:
        return _TRIED[session.addition.status]
    if session.state != "completed":
        return f"Only a completed call can be added; this session is {session.state}."
    if cause := _shortcoming(session):
        return cause
    if not traces.are_features_kept(session):
        return (
            "The measurements of this call are not kept: it is over a day old, or its session was "
            "made without keeping them."
        )
    if session.kept_seconds < MIN_SECONDS:
        return f"Under {MIN_SECONDS} s of this call scored well enough, which is too little to add."
    if profile.status != "ready":
        return f"The profile is {profile.status}."
    if _room_in(profile) < MIN_SECONDS:
        return f"The profile holds all the {MAX_MINUTES} minutes that it can. Take some clips out."
    if not session.decision or session.decision["outcome"] != "approve":
        return "The call can be added only while its latest decision is an approval."
    return None


def forget_what_cannot_be_added(change: Change) -> None:
    """For a profile's call that has just got its result."""
    session = change.session
    kept = set() if _shortcoming(session) else traces.kept_seqs(change.db, session)
    events = journal.bodies(change.db, session.id) if kept else []
    traces.forget_features(change.db, session, but=trusted_seconds(events, kept))


def trusted_seconds(events: Sequence[Body], seqs: Collection[int]) -> list[int]:
    """Those of these events whose second was scored, and never low.

    A verdict forgives a brief low score. It may have been a forgery, so a profile must not.
    """
    scores = [event for event in events if event["type"] == "score"]

    def lowest_at(time: float) -> float:
        over = (x["score"] for x in scores if x["window"]["start"] < time <= x["window"]["end"])
        return float(min(over, default=0))

    wanted = (event for event in events if event["seq"] in seqs)
    return [event["seq"] for event in wanted if lowest_at(event["window"]["end"]) >= MIN_SCORE]


def _shortcoming(session: CallSession) -> str | None:
    """What bars a call that has ended for good, whatever is decided later."""
    if session.recording:
        return "A recording cannot be added as a call, because it proves no liveness."
    if session.is_meeting:
        return "A meeting cannot be added, because it holds the voices of other people."
    if session.verdict != "genuine" or not session.result:
        return "Only a call that ended genuine can be added."
    if session.result["checks"].get("challenge") != "pass":
        return "The caller did not pass the challenge, so the call could have been a recording."
    return None


def is_asked_for_already(session: CallSession) -> bool:
    return session.addition is not None and session.addition.status in ("processing", "added")


def hand_over(change: Change) -> CallAddition:
    """Moves the call's features out of its session, so that no copy outlives the addition."""
    session = change.session
    if obstacle := why_not_add(session):
        raise MienError("cannot_add", obstacle)
    assert session.profile
    clip = Features.join(traces.clips(change.db, session.id))
    traces.forget_features(change.db, session)
    return CallAddition(
        session_id=session.id,
        profile_id=session.profile.id,
        status="processing",
        features=clip[: _room_in(session.profile) * FPS].to_bytes(),
    )


def _room_in(profile: Profile) -> int:
    """In seconds. The enrolment itself checks a profile that is not surveyed yet."""
    used = Survey.model_validate(profile.survey).seconds if profile.survey else 0
    return math.floor(MAX_MINUTES * 60 - used)
