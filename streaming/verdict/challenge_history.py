"""What a call's challenges have shown so far, and what the caller still owes."""

from dataclasses import dataclass, replace

from detector.calibration.fusion import Outcome
from streaming.events import CallEvent, Challenge, ChallengeStatus, Score
from streaming.hints import HintCode

ATTEMPTS = 3  # in a row, each with fresh digits
MAX_SECONDS_WITHOUT_A_PAUSE = 10  # of scored speech. A recording may never pause


@dataclass(frozen=True)
class ChallengeHistory:
    """A fold over a call's events. `is_required` says that the session demands a pass."""

    answer: ChallengeStatus | None = None  # the one that stands. An interruption is none
    last: Challenge | None = None  # the last one that is no longer pending
    is_pending: bool = False
    has_rejoined: bool = False  # since the last answer
    has_lapsed: bool = False  # and has spoken since
    speech_on_connection: float = 0.0  # scored seconds

    def after(self, event: CallEvent) -> "ChallengeHistory":
        if isinstance(event, Challenge):
            return self._hear(event)
        if isinstance(event, Score):
            # Whoever has the link can rejoin, with a recording. A pass vouches for one connection.
            speech = self.speech_on_connection + event.new_speech
            return replace(self, has_lapsed=self.has_rejoined, speech_on_connection=speech)
        if event.rejoined or event.code == HintCode.FACE_CHANGED:
            return replace(self, has_rejoined=True, speech_on_connection=0.0)
        return self

    @property
    def lacks_a_pass(self) -> bool:
        """Whether none was asked for, or the last one passed on another connection."""
        return self.last is None or (self.last.status == "passed" and self.has_lapsed)

    def attempt_due(self, is_required: bool, is_pause: bool) -> int | None:
        """The number of the attempt to ask for now, if the call owes one."""
        # A row that a hang-up broke off goes on at once. A rejoin starts no new row.
        if self.last and self.last.status != "passed":
            attempt = self.last.attempt + (self.last.status != "interrupted")
            return attempt if attempt <= ATTEMPTS else None
        speech = self.speech_on_connection
        is_moment = speech > 0 and (is_pause or speech >= MAX_SECONDS_WITHOUT_A_PAUSE)
        return 1 if is_required and self.lacks_a_pass and is_moment else None

    def objection(self, is_required: bool) -> str | None:
        """The code of the reason why no second of the call may be called genuine now."""
        if self.answer == "lips_still":
            return "lips_still"
        if self.answer not in (None, "passed"):
            return "challenge_not_passed"
        # Or hanging up would be a way out of digits that an agent asked for after a pass.
        if self.last and self.last.status == "interrupted":
            return "challenge_interrupted"
        if is_required and self.lacks_a_pass:
            return "challenge_lapsed" if self.last else "challenge_not_asked"
        return None

    def shortfall(self, is_required: bool) -> str | None:
        """The code of the reason why the call may not end genuine now."""
        if self.is_pending and self.answer in (None, "passed"):
            return "challenge_pending"
        return self.objection(is_required)

    def outcome(self, is_required: bool) -> Outcome:
        if self.answer == "passed":
            return "not_run" if self.shortfall(is_required) else "pass"
        return "fail" if self.answer else "not_run"

    def _hear(self, challenge: Challenge) -> "ChallengeHistory":
        if challenge.status == "pending":
            return replace(self, is_pending=True)
        settled = replace(self, last=challenge, is_pending=False)
        if challenge.status == "interrupted":
            return settled
        # A slip of the tongue is put right by a later pass. A voice without lips is not.
        answer = self.answer if self.answer == "lips_still" else challenge.status
        return replace(settled, answer=answer, has_rejoined=False, has_lapsed=False)
