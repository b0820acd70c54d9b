"""Delivers the outbox to the operator's URL, by Standard Webhooks."""

import asyncio
import logging
import random
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, timedelta
from email.utils import parsedate_to_datetime

import httpx
from sqlalchemy import delete, select, update
from standardwebhooks import Webhook

from common.times import now
from storage.database import Database, is_shared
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

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Failure:
    cause: str  # never the URL, which may hold a secret
    wait_seconds: float = 0  # that the receiver asked for


_GONE = Failure(f"HTTP {httpx.codes.GONE:d}")


class WebhookSender:
    def __init__(self, database: Database, url: str | None, secret: str) -> None:
        self._database = database
        self._url = url
        self._signer = Webhook(secret)
        self._is_gone = False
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
        due = select(Message.id).where(is_due).with_for_update(skip_locked=True)
        urgent = due.where(Message.type == URGENT).order_by(Message.attempts, Message.due_at)
        others = due.where(Message.type != URGENT).order_by(Message.due_at)
        urgent_count = sum(message.type == URGENT for message in sending)
        with self._database.begin() as db:
            ids = [*db.scalars(urgent.limit(URGENT_AT_ONCE - urgent_count))]
            if self._paused_until <= now():
                ids += db.scalars(others.limit(MESSAGES_AT_ONCE - len(sending) + urgent_count))
            if not ids:
                return []
            lease = update(Message).where(Message.id.in_(ids), is_due).values(due_at=now() + LEASE)
            return list(db.scalars(lease.returning(Message)))

    async def _send(self, http: httpx.AsyncClient, url: str, message: Message) -> Failure | None:
        if self._is_gone:  # it stays in the outbox for its three days, in case the URL is put right
            return _GONE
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
                return None if response.is_success else self._heed(response)
        except (httpx.HTTPError, TimeoutError) as error:
            return Failure(type(error).__name__)

    def _heed(self, refusal: httpx.Response) -> Failure:
        """Stops or pauses if the receiver asks for it."""
        wait = _seconds_in(refusal.headers.get("Retry-After", ""))
        if refusal.status_code == httpx.codes.GONE and not self._is_gone:
            self._is_gone = True
            log.error(
                "MIEN_WEBHOOK_URL answered 410 Gone, so no more is sent to it until mien is "
                "restarted. Messages are kept for three days."
            )
        if refusal.status_code in (httpx.codes.TOO_MANY_REQUESTS, httpx.codes.SERVICE_UNAVAILABLE):
            until = now() + timedelta(seconds=min(wait, MAX_PAUSE_SECONDS))
            self._paused_until = max(self._paused_until, until)
        return Failure(f"HTTP {refusal.status_code}", wait)

    def _settle(self, outcomes: list[tuple[Message, Failure | None]]) -> None:
        with self._database.begin() as db:
            for message, failure in outcomes:
                if failure and message.attempts < len(RETRY_AFTER_SECONDS):
                    wait = max(RETRY_AFTER_SECONDS[message.attempts], failure.wait_seconds)
                    due = now() + timedelta(seconds=wait * random.uniform(1, 1 + JITTER))
                    retry = update(Message).values(
                        attempts=Message.attempts + 1, due_at=due, last_fault=failure.cause
                    )
                    db.execute(retry.filter_by(id=message.id))
                    continue
                if failure:
                    log.error(
                        "Gave up on %s for %s: %s", message.type, message.subject, failure.cause
                    )
                db.execute(delete(Message).filter_by(id=message.id))


def _seconds_in(retry_after: str) -> float:
    """The header holds seconds or a date. Anything else is 0, and the most is the longest retry."""
    seconds = 0.0
    with suppress(ValueError, OverflowError):
        if retry_after.isdecimal():
            seconds = float(retry_after)
        else:
            date = parsedate_to_datetime(retry_after)
            seconds = (date.replace(tzinfo=date.tzinfo or UTC) - now()).total_seconds()
    return min(max(seconds, 0), RETRY_AFTER_SECONDS[-1])
