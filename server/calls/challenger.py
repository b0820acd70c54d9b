"""Asks one connection's challenges: when one is due or an agent asks, and again after a miss."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

from common.errors import MienError
from common.ids import new_id
from server.sessions.journal import Body
from streaming.challenges.answer import ANSWER_SECONDS, new_digits
from streaming.events import Challenge, ChallengeStatus
from streaming.verdict.challenge_history import ATTEMPTS


class Challenger:
    """`ask` may come from any thread, and the rest from the call's."""

    def __init__(self, record: Callable[[Challenge], Body]) -> None:
        self._record = record
        self._lock = threading.RLock()
        self._asked: Challenge | None = None
        self._asked_at: float | None = None  # on the monotonic clock, until `take_new` gives it
        self._has_asked = False

    @property
    def is_waiting(self) -> bool:
        """For an answer."""
        return self._asked is not None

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
            self._asked = challenge
            self._asked_at = time.monotonic()
            return event

    def ask_once(self, attempt: int) -> None:
        """Asks for digits that the call owes, once on a connection, unless an agent asked first."""
        with self._lock, suppress(MienError):  # the session has had all its challenges
            if not self._has_asked:
                self._has_asked = True  # a refusal too, as it would come every second
                self.ask(attempt)

    def take_new(self, media_arrival: float) -> Challenge | None:
        """Gives each challenge once, when media comes that arrived after it was asked."""
        if self._asked_at is None or media_arrival < self._asked_at:
            return None
        self._asked_at = None
        return self._asked

    def settle(self, answered: Challenge) -> None:
        with self._lock:
            self._asked = None
            self._record(answered)
            if answered.status != "passed" and answered.attempt < ATTEMPTS:
                with suppress(MienError):  # the session has had all its challenges
                    self.ask(answered.attempt + 1)

    def hang_up(self, status: ChallengeStatus) -> None:
        """Digits never outlive their connection, or there would be time to forge an answer."""
        with self._lock:
            if asked := self._asked:
                self._asked = None
                self._record(asked.model_copy(update={"status": status}))
