"""Asks one connection's challenges: when one is due or an agent asks, and again after a miss."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

from common.errors import MienError
from common.ids import new_id
from detector.features import Features
from detector.units import Array
from server.sessions.journal import Body
from streaming.challenges.answer import ANSWER_SECONDS, Answer, new_digits
from streaming.events import Challenge, ChallengeStatus
from streaming.verdict.challenge_history import ATTEMPTS
from streaming.verdict.tally import Tally

PAUSE_FRAMES = 15  # without a voice: longer than a breath
MAX_SECONDS_WITHOUT_A_PAUSE = 10  # of scored speech. A recording may never pause


class Challenger:
    """`ask` may come from any thread, and the rest from the call's."""

    def __init__(self, record: Callable[[Challenge], Body]) -> None:
        self._record = record
        self._lock = threading.RLock()
        self._asked: Challenge | None = None
        self._answer: Answer | None = None
        self._has_asked = False
        self.asked_at = 0.0  # on the monotonic clock. Media that arrived before is no answer

    def ask(self, attempt: int = 1) -> Body:
        with self._lock:
            if self._asked:
                raise MienError(
                    "challenge_pending", "The caller is still answering. Wait for that."
                )
            challenge = Challenge(
                id=new_id("chal"), digits=new_digits(), seconds=ANSWER_SECONDS, attempt=attempt
            )
            event = self._record(challenge)
            self._has_asked = True
            self.asked_at = time.monotonic()
            self._asked = challenge
            return event

    def ask_if_due(self, tally: Tally, second: Features) -> None:
        """Asks for digits that the call owes, once on a connection, unless an agent asked first."""
        history = tally.challenges
        speech = history.speech_on_connection
        is_pause = not second.voice[-PAUSE_FRAMES:].any()
        is_moment = speech > 0 and (is_pause or speech >= MAX_SECONDS_WITHOUT_A_PAUSE)
        attempt = history.attempt_to_resume
        if attempt is None and tally.needs_challenge and history.lacks_a_pass and is_moment:
            attempt = 1
        with self._lock, suppress(MienError):  # the session has had all its challenges
            if attempt and not self._has_asked:
                self._has_asked = True  # a refusal too, as it would come every second
                self.ask(attempt)

    def hear(
        self,
        samples: Array,
        second: Features,
        was_hindered: bool,
        listen_for: Callable[[str], Answer],
    ) -> Challenge | None:
        """Gives a challenge that this second has settled."""
        if not (asked := self._asked):
            return None
        self._answer = self._answer or listen_for(asked.digits)
        if not (status := self._answer.hear(samples, second, was_hindered)):
            return None
        with self._lock:
            settled = self._settle(asked, status)
            if status != "passed" and asked.attempt < ATTEMPTS:
                with suppress(MienError):  # the session has had all its challenges
                    self.ask(asked.attempt + 1)
        return settled

    def hang_up(self) -> None:
        """Digits never outlive their connection, or there would be time to forge an answer."""
        with self._lock:
            if self._asked:
                status = self._answer.cut_short() if self._answer else "interrupted"
                self._settle(self._asked, status)

    def _settle(self, asked: Challenge, status: ChallengeStatus) -> Challenge:
        self._asked = self._answer = None
        settled = asked.model_copy(update={"status": status})
        self._record(settled)
        return settled
