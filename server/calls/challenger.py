"""Asks one connection's challenges: when one is due or someone asks, and again after a miss."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

from common.errors import MienError
from common.ids import new_id
from server.sessions.journal import Body
from streaming.challenges import movements
from streaming.challenges.answer import ANSWER_SECONDS, new_digits
from streaming.events import Challenge, ChallengeKind, ChallengeStatus
from streaming.verdict.challenge_history import ATTEMPTS


class Challenger:
    """`ask` and `ask_the_other` may come from any thread, and the rest from the call's."""

    def __init__(self, record: Callable[[Challenge], Body]) -> None:
        # A row's last try takes the last of these, for a caller who cannot do the first.
        self.kinds: tuple[ChallengeKind, ...] = ("digits",)
        self.is_done = False  # one has passed, or the session has had all of them
        self._record = record
        self._lock = threading.RLock()
        self._asked: Challenge | None = None
        self._asked_at: float | None = None  # on the monotonic clock, until `take_new` gives it
        self._has_asked = False

    @property
    def is_waiting(self) -> bool:
        """For an answer."""
        return self._asked is not None

    def ask(self, attempt: int = 1, kind: ChallengeKind | None = None) -> Body:
        with self._lock:
            if self._asked:
                raise MienError(
                    "challenge_pending", "The caller is still answering. Wait for that."
                )
            challenge = _new(kind or self.kinds[-1 if attempt == ATTEMPTS else 0], attempt)
            try:
                event = self._record(challenge)
            except MienError:
                self.is_done = True
                raise
            self._has_asked = True
            self._asked = challenge
            self._asked_at = time.monotonic()
            return event

    def ask_once(self, attempt: int) -> None:
        """Asks for what the call owes, once on a connection, unless an agent asked first."""
        with self._lock, suppress(MienError):  # the session has had all its challenges
            if not self._has_asked:
                self._has_asked = True  # a refusal too, as it would come every second
                self.ask(attempt)

    def ask_the_other(self) -> Body:
        """Replaces the open challenge with one of the other kind, which the row then keeps to."""
        with self._lock:
            asked = self._asked
            if not asked or not (others := [x for x in self.kinds if x != asked.kind]):
                raise MienError(
                    "no_other_challenge", "No challenge is open, or this session has only one kind."
                )
            self.hang_up("interrupted")
            self.kinds = (others[0], asked.kind)
            return self.ask(asked.attempt, others[0])

    def take_new(self, media_arrival: float) -> Challenge | None:
        """Gives each challenge once, when media comes that arrived after it was asked."""
        if self._asked_at is None or media_arrival < self._asked_at:
            return None
        self._asked_at = None
        return self._asked

    def settle(self, answered: Challenge) -> None:
        with self._lock:
            if not self._asked or self._asked.id != answered.id:  # it has just been replaced
                return
            self._asked = None
            self._record(answered)
            self.is_done |= answered.status == "passed"
            if answered.status != "passed" and answered.attempt < ATTEMPTS:
                is_planned = answered.kind == self.kinds[0]  # or an agent chose it
                with suppress(MienError):  # the session has had all its challenges
                    self.ask(answered.attempt + 1, None if is_planned else answered.kind)

    def hang_up(self, status: ChallengeStatus) -> None:
        """None outlives its connection, or there would be time to forge an answer."""
        with self._lock:
            if asked := self._asked:
                self._asked = None
                self._record(asked.model_copy(update={"status": status}))


def _new(kind: ChallengeKind, attempt: int) -> Challenge:
    is_spoken = kind == "digits"
    return Challenge(
        id=new_id("chal"),
        kind=kind,
        digits=new_digits() if is_spoken else "",
        movements=[] if is_spoken else movements.new_movements(),
        seconds=ANSWER_SECONDS if is_spoken else movements.ANSWER_SECONDS,
        attempt=attempt,
    )
