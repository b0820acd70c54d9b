"""What a caller agrees to, and the record that they did."""

from typing import Literal

from common.errors import MienError
from common.times import now, timestamp
from profiles.tables import Profile
from server.tables import CallSession, Recording

# Each is an entry of the languages' catalogues.
SENTENCES = {
    "measuring": "The caller agrees that an agent may see and hear this call, and that mien may "
    "measure their face and voice to check it.",
    "none": "mien records no video or sound.",
    "stills": "mien keeps some still pictures from the call, and the ID portrait if one is given, "
    "for staff to review. It records no video or sound.",
    "recording": "mien records the video and sound of this call. It keeps the recording, and the "
    "ID portrait if one is given, for staff to review.",
    "result": "It keeps the result, and a fingerprint of the face's movements by which it would "
    "know a replay of this call.",
    "face print": "It keeps measurements of the face, by which it would know this video in "
    "another application.",
    "first contact": "It also keeps the measurements for a day, so that the caller can be enrolled "
    "if they agree.",
    "enrolment": "The caller also agrees that mien may store the measurements as their profile, "
    "to verify them on later calls and to notice if the same face is enrolled again.",
    "later call": "It may also keep the measurements for a day, so that they can be added to the "
    "caller's profile if they agree.",
}
OF_A_RECORDING = (
    "The person in this recording agrees that mien may measure their face and voice to check it. "
    "mien keeps the result, and deletes the video and the measurements once it is scored."
)


def sentences(session: CallSession) -> list[str]:
    """A session whose upload failed can still have a call, so it asks for a call's consent."""
    if session.recording and session.recording.status != "failed":
        return [OF_A_RECORDING]
    names = ["measuring", session.evidence, "result"]
    if session.keeps_face_print:
        names.append("face print")
    if session.enrol_as:
        names.append("enrolment")
    elif session.keeps_features:
        names.append("first contact" if session.is_first_contact else "later call")
    return [SENTENCES[name] for name in names]


def statement(session: CallSession) -> str:
    return " ".join(sentences(session))


def given(words: str, via: Literal["caller", "attested"]) -> dict[str, str]:
    return {"at": timestamp(now()), "statement": words, "via": via}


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
    if session.asks_for_id and not session.has_portrait:
        raise MienError(
            "portrait_required", "This call needs a photo of the ID. Put it to /portrait first."
        )
