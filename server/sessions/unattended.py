"""What mien decides by itself where no agent does: which challenge, when, and whether to enrol."""

from common.errors import MienError
from server.languages.catalogues import ENGLISH
from server.sessions.enrolling.first_contact import why_not_enrol
from server.tables import CallSession
from streaming.events import ChallengeKind
from streaming.verdict.tally import SETTLED_SPEECH, Result

DIGITS_ARE_HEARD_IN = (ENGLISH,)
SPEECH_TO_ENROL = 15.0  # seconds. An enrolment counts less of it than a call does


def challenge_kinds(session: CallSession, shown: str | None = None) -> tuple[ChallengeKind, ...]:
    """The one to ask for, and then any other for a caller who cannot do that.

    A program that names no language and is not unattended may know only digits.
    """
    if session.challenge_kind:
        return (session.challenge_kind,)
    language = session.shown_language or shown or session.language or ENGLISH
    kinds: tuple[ChallengeKind, ...] = ("digits", "movements")
    if language.lower().partition("-")[0] not in DIGITS_ARE_HEARD_IN:
        kinds = kinds[::-1]
    return kinds if session.is_unattended else kinds[:1]


def speech_before_challenge(session: CallSession) -> float | None:
    """It is the same whatever the scores are, or its timing would tell the caller of them."""
    if not session.is_unattended:
        return None
    return max(session.min_speech_seconds, SPEECH_TO_ENROL if session.enrol_as else SETTLED_SPEECH)


def may_enrol(session: CallSession) -> bool:
    """Nobody looks first, so a check that did not run or a known face stands in the way too."""
    if not session.enrol_as or session.duplicates or why_not_enrol(session):
        return False
    checks = Result.model_validate(session.result).checks
    return all(checks[name] == "pass" for name in ("generated_face", "replay", "challenge"))


def require_unattended(session: CallSession) -> None:
    if not session.is_unattended:
        raise MienError("not_unattended", "A caller can do this only in an `unattended` session.")
