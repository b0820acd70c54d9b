"""A first contact: when it takes a portrait, and when it is good enough to become a profile."""

from sqlalchemy.orm import Session

from common.errors import MienError
from profiles.enrolment.footage import MIN_SPEECH_SECONDS
from profiles.store import set_clips
from profiles.tables import Profile
from server.sessions import journal, traces
from server.tables import CallSession
from streaming.verdict.tally import Result
from streaming.wording import CHECKS

_NOTHING_KEPT = (
    "Nothing of the call is kept, as it had no media, is over a day old, or its session was made "
    "without keeping it"
)
# An enrolment that failed for one of these would fail again with the same footage.
_FAULTS_OF_THE_CALL = {
    "too_little_speech": "The part of the call that is kept has too little speech",
    "different_people": "The call did not show the same face throughout",
    "generated_footage": "The face in the call looked generated",
    "suspect_footage": "A part of the call looked forged",
    "not_their_voice": "The voice in the call did not follow the lips",
}


def require_room_for_a_portrait(session: CallSession) -> None:
    _require_first_contact(session)
    journal.require_open(session)
    if session.state != "created":
        raise MienError("session_started", "The call has begun. Give a portrait before it does.")


def hand_over(session_id: str, profile: Profile, db: Session) -> None:
    """Gives the call's features to a new profile, which replaces any that failed with them."""
    session = journal.lock(db, session_id, with_its_profile=True)
    _require_first_contact(session)
    journal.require_completed(session)
    if obstacle := why_not_enrol(session):
        raise MienError("cannot_enrol", obstacle)
    if not (clips := traces.clips(db, session_id)):
        raise MienError("cannot_enrol", _with_remedy(_NOTHING_KEPT))
    set_clips(db, profile.id, clips)
    failed = session.enrolled
    session.enrolled = profile
    session.enrolment_name = profile.name
    db.flush()
    if failed:
        db.delete(failed)


def why_not_enrol(session: CallSession) -> str | None:
    """Why no profile can be made from this session now, or None if one can."""
    if not session.is_first_contact:
        return "This is no first contact: the session was made for a profile."
    if session.state != "completed":
        return f"Only a completed call can become a profile; this session is {session.state}."
    if session.enrolled and session.enrolled.status != "failed":
        return "A profile was made from this call already."
    cause = _shortcoming(session, Result.model_validate(session.result))
    return _with_remedy(cause) if cause else None


def _require_first_contact(session: CallSession) -> None:
    if not session.is_first_contact:
        raise MienError("not_first_contact", "This is only for a session without a profile.")


def _shortcoming(session: CallSession, result: Result) -> str | None:
    if session.is_person_erased:
        return "The person was erased, and with them all that was measured in this call"
    if session.recording:
        return "This was a recording, of which nothing is kept to enrol from"
    if session.is_meeting:
        return "This was a meeting, of which nothing is kept to enrol from"
    if result.verdict == "suspect":
        return "The call was suspect"
    # A check's `fail` may be slight. Only the report says whether it amounts to a finding.
    if against := [CHECKS[name].title for name, found in result.checks.items() if found == "fail"]:
        return f"{' and '.join(against)} counted against the caller"
    if _is_rejected(session):
        return "The call was rejected"
    if not traces.are_features_kept(session):
        return _NOTHING_KEPT
    if result.speech_seconds < MIN_SPEECH_SECONDS:
        return (
            f"The call had {int(result.speech_seconds)} s of speech with the face in view, "
            f"and a profile needs {MIN_SPEECH_SECONDS} s"
        )
    if session.has_portrait and result.checks["face_match"] != "pass":
        return "The caller's face could not be compared with the portrait"
    if session.liveness == "challenge" and result.checks["challenge"] != "pass":
        return "The caller did not pass the challenge, so the call could have been a recording"
    error = session.enrolled and session.enrolled.error
    return _FAULTS_OF_THE_CALL.get(error["code"]) if error else None


def _is_rejected(session: CallSession) -> bool:
    """Escalating does not take a rejection back."""
    outcomes = [made["outcome"] for made in session.decisions if made["outcome"] != "escalate"]
    return outcomes[-1:] == ["reject"]


def _with_remedy(cause: str) -> str:
    return f"{cause}. Send the person an enrolment link instead."
