"""Delivers the outbox to the operator's URL, by Standard Webhooks."""

import asyncio
import logging
import random
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, timedelta
from email.utils import parsedate_to_datetime
from functools import partial

import httpx
from sqlalchemy import delete
from standardwebhooks import Webhook

from common.times import now
from storage.database import Database, is_shared
from storage.jobs import JobQueue
from storage.outbox import Message

POLL_SECONDS = 0.5
TIMEOUT_SECONDS = 15
MESSAGES_AT_ONCE = 20
# Somebody may have to act on these while the call lasts, so they have connections of their own.
URGENT = "session.suspect"
URGENT_AT_ONCE = 50
LEASE = timedelta(seconds=3 * TIMEOUT_SECONDS)
GIVE_WAY = timedelta(minutes=1)
# The schedule that the standard suggests: three days in all.
RETRY_AFTER_SECONDS = (5, 300, 1800, 7200, 18_000, 36_000, 50_400, 72_000, 86_400)
JITTER = 0.2  # so that what failed together is not retried together
MAX_PAUSE_SECONDS = 600  # of all other messages, when a receiver asks for one

_QUEUE = JobQueue(Message, Message.id, Message.due_at, LEASE)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Failure:
    cause: str  # never the URL, which may hold a secret
    wait_seconds: float = 0  # that the receiver asked for


class WebhookSender:
    """Sends the messages that are due, and retries those that fail.

    The standard would stop at a 410. Here that is a failure like any other: there is only one
    URL, and one such answer must not keep every later suspicion from the operator.
    """

    def __init__(self, database: Database, url: str | None, secret: str) -> None:
        self._database = database
        self._url = url
        self._signer = Webhook(secret)
        self._paused_until = now()

    async def run_next(self) -> None:
        """Sends until nothing is due or on its way. If nothing was, it waits a little."""
        if not (due := await asyncio.to_thread(self._claim, ())):
            return await asyncio.sleep(POLL_SECONDS)
        if not self._url:
            return await asyncio.to_thread(self._settle, [(message, None) for message in due])
        http = await asyncio.to_thread(httpx.AsyncClient, timeout=None)
        sending: dict[asyncio.Task[Failure | None], Message] = {}
        try:
            while due or sending:
                sending |= {asyncio.create_task(self._send(http, self._url, x)): x for x in due}
                done, _ = await asyncio.wait(
                    sending, timeout=POLL_SECONDS, return_when=asyncio.FIRST_COMPLETED
                )
                await asyncio.to_thread(self._settle, [(sending.pop(x), x.result()) for x in done])
                due = await asyncio.to_thread(self._claim, [*sending.values()])
        finally:
            for task in sending:
                task.cancel()
            await asyncio.gather(*sending, return_exceptions=True)
            await http.aclose()

    def _claim(self, sending: Collection[Message]) -> list[Message]:
        """Leases as many messages as there are free connections for."""
        # With no URL they are dropped, but not before a replica that has one could take them.
        gives_way = not self._url and is_shared(self._database)
        is_due = Message.due_at <= now() - (GIVE_WAY if gives_way else timedelta())
        urgent_count = sum(message.type == URGENT for message in sending)
        with self._database.begin() as db:
            claim = partial(_QUEUE.claim, db, is_due)
            due = claim(
                Message.type == URGENT,
                order=[Message.attempts, Message.due_at],
                limit=URGENT_AT_ONCE - urgent_count,
            )
            if self._paused_until <= now():
                room = MESSAGES_AT_ONCE - len(sending) + urgent_count
                due += claim(Message.type != URGENT, order=[Message.due_at], limit=room)
            return due

    async def _send(self, http: httpx.AsyncClient, url: str, message: Message) -> Failure | None:
        log.debug("Sending %s, %s of %s", message.id, message.type, message.subject)
        sent = now()
        headers = {
            "content-type": "application/json",
            "webhook-id": message.id,
            "webhook-timestamp": str(int(sent.timestamp())),
            "webhook-signature": self._signer.sign(message.id, sent, message.body),
        }
        request = http.stream(
            "POST", url, content=message.body, headers=headers, follow_redirects=False
        )
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS), request as response:
                return self._read_answer(response)
        except (httpx.HTTPError, TimeoutError) as error:
            return Failure(type(error).__name__)

    def _read_answer(self, response: httpx.Response) -> Failure | None:
        """Tells how a try went, and pauses the sender if the receiver asks for it."""
        wait = _seconds_in(response.headers.get("Retry-After", ""))
        if response.status_code in (httpx.codes.TOO_MANY_REQUESTS, httpx.codes.SERVICE_UNAVAILABLE):
            until = now() + timedelta(seconds=min(wait, MAX_PAUSE_SECONDS))
            self._paused_until = max(self._paused_until, until)
        return None if response.is_success else Failure(f"HTTP {response.status_code}", wait)

    def _settle(self, outcomes: list[tuple[Message, Failure | None]]) -> None:
        """Deletes the messages that are done with, and sets the next try of the others."""
        with self._database.begin() as db:
            for message, failure in outcomes:
                which = Message.id == message.id
                if failure and message.attempts < len(RETRY_AFTER_SECONDS):
                    seconds = max(RETRY_AFTER_SECONDS[message.attempts], failure.wait_seconds)
                    wait = timedelta(seconds=seconds * random.uniform(1, 1 + JITTER))
                    tries = Message.attempts + 1
                    _QUEUE.release(db, which, wait, attempts=tries, last_fault=failure.cause)
                else:
                    if failure:
                        what = message.type, message.subject, failure.cause
                        log.error("Gave up on %s for %s: %s", *what)
                    db.execute(delete(Message).where(which))


def _seconds_in(retry_after: str) -> float:
    """Reads Retry-After, as seconds or a date. Anything else is 0. The longest retry caps it."""
    seconds = 0.0
    with suppress(ValueError, OverflowError):
        if retry_after.isdecimal():
            seconds = float(retry_after)
        else:
            date = parsedate_to_datetime(retry_after)
            seconds = (date.replace(tzinfo=date.tzinfo or UTC) - now()).total_seconds()
    return min(max(seconds, 0), RETRY_AFTER_SECONDS[-1])
