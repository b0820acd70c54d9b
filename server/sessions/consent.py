"""What a caller agrees to, and the record that they did."""

from typing import Literal

from common.errors import MienError
from common.times import now, timestamp
from profiles.tables import Profile
from server.tables import CallSession, Recording

_OF_ANY_CALL = (
    "The caller agrees that an agent may see and hear this call, and that mien may measure their "
    "face and voice to check it. {evidence} It keeps the result, and a fingerprint of the face's "
    "movements by which it would know a replay of this call."
)
_EVIDENCE = {
    "none": "mien records no video or sound.",
    "stills": "mien keeps some still pictures from the call, and the ID portrait if one is given, "
    "for staff to review. It records no video or sound.",
    "recording": "mien records the video and sound of this call. It keeps the recording, and the "
    "ID portrait if one is given, for staff to review.",
}
_OF_A_FIRST_CONTACT = (
    " It also keeps the measurements for a day, so that the caller can be enrolled if they agree."
)
_OF_A_LATER_CALL = (
    " It may also keep the measurements for a day, so that they can be added to the caller's "
    "profile if they agree."
)
OF_A_RECORDING = (
    "The person in this recording agrees that mien may measure their face and voice to check it. "
    "mien keeps the result, and deletes the video and the measurements once it is scored."
)


def statement(session: CallSession) -> str:
    """A session whose upload failed can still have a call, so it asks for a call's consent."""
    if session.recording and session.recording.status != "failed":
        return OF_A_RECORDING
    words = _OF_ANY_CALL.format(evidence=_EVIDENCE[session.evidence])
    if not session.keeps_features:
        return words
    return words + (_OF_A_FIRST_CONTACT if session.is_first_contact else _OF_A_LATER_CALL)


def given(session: CallSession, via: Literal["caller", "attested"]) -> dict[str, str]:
    return {"at": timestamp(now()), "statement": statement(session), "via": via}


def of_enrolment(profile: Profile) -> dict[str, str]:
    at = timestamp(profile.created_at)
    return {"at": at, "statement": profile.consent_statement, "via": "enrolment"}


def of_recording(recording: Recording) -> dict[str, str]:
    return {"at": timestamp(recording.uploaded_at), "statement": OF_A_RECORDING, "via": "attested"}


def require_for_a_recording(agrees: bool) -> None:
    """No earlier consent covers it: the person may not know that the file was sent to mien."""
    if not agrees:
        raise MienError(
            "consent_required",
            f"A recording needs consent. If this is true, send consent=true: {OF_A_RECORDING}",
        )


def require(session: CallSession, is_from_another_origin: bool) -> None:
    """In someone else's page, the caller may not know of mien at all."""
    via = (session.consent or {}).get("via")
    if via is None or (via == "enrolment" and is_from_another_origin):
        raise MienError(
            "consent_required",
            "This call needs consent. Ask the caller and post it to the session's /consent, or "
            "create the session with consent_attested.",
        )
