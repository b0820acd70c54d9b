"""The words in which the report of an uploaded recording differs from that of a call."""

from server.reports.wording import CallDescription
from server.sessions.recordings.jobs import NOT_SHOWN_LIVE
from streaming.verdict.result import Result

_NO_PROOF = "This was an uploaded recording, not a live call, so it proves no liveness."
_LIVENESS = {
    "challenge": f"{_NO_PROOF} The session required spoken digits, so it could not end genuine.",
    "attested": (
        f"{_NO_PROOF} Whoever made the session stated that they knew in another way that the "
        "person was live."
    ),
}
_MEANINGS = {
    "genuine": "The person in the recording matches the enrolment. That says nothing of who "
    "enrolled, or of when the recording was made.",
    "suspect": "The person in the recording does not match the enrolment or portrait, or is "
    "forged.",
}
_MATCHES = "Without proof of liveness the person is not verified. This is no accusation."
_RETRY = "Hold a live call, or check another recording, in a new session."
_NOT_RUN = {
    "challenge": "Digits cannot be asked of a recording.",
    "replay": "A recording is not compared with earlier calls, as it may be a copy of one.",
}


def of_a_recording(call: CallDescription, result: Result, liveness: str | None) -> CallDescription:
    """Takes the description that a call with the same events would get."""
    words = call.model_copy(deep=True)
    words.meaning = _MEANINGS.get(result.verdict, call.meaning)
    if result.reason and result.reason.code == NOT_SHOWN_LIVE.code:
        words.meaning = _MATCHES
    words.liveness_meaning = _LIVENESS.get(liveness or "", _NO_PROOF)
    if result.next_step == "retry":
        words.next_step_meaning = _RETRY
    for check, text in _NOT_RUN.items():
        words.explanations[check].text = text
    return words
