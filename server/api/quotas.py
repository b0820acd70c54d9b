"""What one client may ask of this process, so that none can shut the others out."""

import asyncio
import math
import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager

from limits import RateLimitItem, RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter
from starlette.requests import HTTPConnection

from common.errors import MienError
from server.auth.credentials import digest_of_secret
from server.tables import Credential, Role

OUTSIDERS: tuple[Role, ...] = ("caller", "invitee")
OUTSIDERS_PER_MINUTE = 600
MAX_UPLOADS = 64
MAX_SETUP_CHECKS = 8  # that run or wait
SETUP_CHECKS_BY_ONE = 2  # the first may have been given up
SETUP_CHECKS_PER_MINUTE = RateLimitItemPerMinute(10, namespace="setup")
SIGN_INS_PER_MINUTE = RateLimitItemPerMinute(300, namespace="sign-in")  # each asks the provider
MAX_SUBSCRIBERS = 10_000
MAX_UNGREETED = 1000
GREETING_SECONDS = 5


class RateLimited(MienError):
    def __init__(self, limit: RateLimitItem, seconds: int) -> None:
        message = f"Over {limit.amount:,} requests in a minute. Try again in {seconds} s."
        super().__init__("rate_limited", message)
        self.seconds = seconds


class ConcurrencyLimit:
    """Limits the holders of something, in all and for each party. For the event loop only."""

    def __init__(self, size: int, code: str, what: str) -> None:
        self.taken = 0
        self._size = size
        self._code = code
        self._what = what
        self._by_party: Counter[Hashable] = Counter()

    @contextmanager
    def take(self, party: Hashable, share: int) -> Iterator[None]:
        if self._by_party[party] >= share:
            raise MienError(
                self._code, f"There are {share} such {self._what} already. Wait for one to end."
            )
        if self.taken >= self._size:
            raise MienError(
                "server_full", f"The server has too many {self._what}. Try again in a few seconds."
            )
        self.taken += 1
        self._by_party[party] += 1
        try:
            yield
        finally:
            self.taken -= 1
            self._by_party[party] -= 1
            if not self._by_party[party]:
                del self._by_party[party]


class PendingConnections:
    """Connections that have not said who they are yet. Each is closed after a time.

    When there are too many the oldest is closed, so that idle ones cannot keep new ones out.
    """

    def __init__(self, size: int, seconds: float) -> None:
        self._size = size
        self._seconds = seconds
        self._timers: dict[Callable[[], object], asyncio.TimerHandle] = {}

    def enter(self, dismiss: Callable[[], object]) -> None:
        self.leave(dismiss)
        if len(self._timers) >= self._size:
            self._dismiss(next(iter(self._timers)))
        loop = asyncio.get_running_loop()
        self._timers[dismiss] = loop.call_later(self._seconds, self._dismiss, dismiss)

    def leave(self, dismiss: Callable[[], object]) -> None:
        if timer := self._timers.pop(dismiss, None):
            timer.cancel()

    def _dismiss(self, dismiss: Callable[[], object]) -> None:
        self.leave(dismiss)
        dismiss()


class Quotas:
    """The limits of one server, on requests, uploads, set-up checks and subscribers."""

    def __init__(self, requests_per_minute: int) -> None:
        self.uploads = ConcurrencyLimit(MAX_UPLOADS, "too_many_uploads", "uploads")
        self.setup_checks = ConcurrencyLimit(MAX_SETUP_CHECKS, "too_many_uploads", "set-up checks")
        self.subscribers = ConcurrencyLimit(MAX_SUBSCRIBERS, "too_many_subscribers", "subscribers")
        self.ungreeted = PendingConnections(MAX_UNGREETED, GREETING_SECONDS)
        self._counts = FixedWindowRateLimiter(MemoryStorage())
        self._usual = RateLimitItemPerMinute(requests_per_minute)
        self._outsiders = RateLimitItemPerMinute(min(requests_per_minute, OUTSIDERS_PER_MINUTE))

    def admit(
        self, connection: HTTPConnection, secret: str | None, authorise: Callable[[], Credential]
    ) -> Credential:
        """Counts a request against its credential, and against its address only if that is refused.

        So those who share an address, as behind a proxy, do not share a limit.
        """
        holder = digest_of_secret(secret or "")
        for limit in (self._usual, self._outsiders):  # before the database is asked
            if not self._counts.test(limit, holder):
                raise self._refusal(limit, holder)
        try:
            who = authorise()
        except MienError:
            self._count(self._usual, _address_of(connection))
            raise
        self._count(self._outsiders if who.role in OUTSIDERS else self._usual, holder)
        return who

    def count_setup_check(self, holder: str) -> None:
        self._count(SETUP_CHECKS_PER_MINUTE, holder)

    def count_sign_in(self, connection: HTTPConnection) -> None:
        self._count(SIGN_INS_PER_MINUTE, _address_of(connection))

    def _count(self, limit: RateLimitItem, key: str) -> None:
        if not self._counts.hit(limit, key):
            raise self._refusal(limit, key)

    def _refusal(self, limit: RateLimitItem, key: str) -> RateLimited:
        wait = self._counts.get_window_stats(limit, key).reset_time - time.time()
        return RateLimited(limit, max(1, math.ceil(wait)))


def _address_of(connection: HTTPConnection) -> str:
    return connection.client.host if connection.client else ""


def quotas_of(connection: HTTPConnection) -> Quotas:
    quotas: Quotas = connection.state.quotas
    return quotas
