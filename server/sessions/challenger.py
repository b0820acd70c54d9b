"""Asks one call's challenges, each once, and again with fresh digits until one is answered."""

import threading
from collections.abc import Callable
from contextlib import suppress

from detector.errors import MienError
from detector.features import Features
from detector.units import Array
from profiles.database import new_id
from server.sessions.journal import Body
from streaming.challenge import ANSWER_SECONDS, Answer, new_digits
from streaming.events import Challenge, ChallengeStatus

ATTEMPTS = 3


class Challenger:
    """`ask` may come from any thread, and the rest from the call's."""

    def __init__(self, record: Callable[[Challenge], Body]) -> None:
        self._record = record
        self._lock = threading.RLock()
        self._asked: Challenge | None = None
        self._answer: Answer | None = None

    def ask(self, attempt: int = 1) -> Body:
        with self._lock:
            if self._asked:
                raise MienError(
                    "challenge_pending", "The caller is still answering. Wait for that."
                )
            challenge = Challenge(
                id=new_id("chal"), digits=new_digits(), seconds=ANSWER_SECONDS, attempt=attempt
            )
            event, self._asked = self._record(challenge), challenge
            return event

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
                self._settle(self._asked, "unanswered")

    def _settle(self, asked: Challenge, status: ChallengeStatus) -> Challenge:
        self._asked = self._answer = None
        settled = asked.model_copy(update={"status": status})
        self._record(settled)
        return settled
