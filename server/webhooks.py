"""Delivers the outbox to the operator's URL, by Standard Webhooks."""

import asyncio
import logging
from datetime import timedelta

import httpx
from sqlalchemy import delete, select, update
from standardwebhooks import Webhook

from profiles.database import Database, is_shared, now
from profiles.outbox import Message

POLL_SECONDS = 0.5
TIMEOUT_SECONDS = 10
MESSAGES_AT_ONCE = 20
LEASE = timedelta(seconds=3 * TIMEOUT_SECONDS)
GIVE_WAY = timedelta(minutes=1)
# The schedule that the standard suggests: three days in all.
RETRY_AFTER_SECONDS = (5, 300, 1800, 7200, 18_000, 36_000, 50_400, 72_000, 86_400)

log = logging.getLogger(__name__)


class Courier:
    def __init__(self, database: Database, url: str | None, secret: str) -> None:
        self._database, self._url, self._signer = database, url, Webhook(secret)

    async def run_next(self) -> None:
        """Sends what is due, or waits a little."""
        if not (messages := await asyncio.to_thread(self._claim)):
            return await asyncio.sleep(POLL_SECONDS)
        faults: list[str | None] = [None] * len(messages)
        if self._url:
            async with await asyncio.to_thread(httpx.AsyncClient, timeout=None) as http:
                faults = await asyncio.gather(*(self._send(http, self._url, x) for x in messages))
        await asyncio.to_thread(self._settle, messages, faults)

    def _claim(self) -> list[Message]:
        # With no URL they are dropped, but not before a replica that has one could take them.
        gives_way = not self._url and is_shared(self._database)
        is_due = Message.due_at <= now() - (GIVE_WAY if gives_way else timedelta())
        with self._database.begin() as db:
            due = select(Message.id).where(is_due).order_by(Message.due_at).limit(MESSAGES_AT_ONCE)
            if not (ids := db.scalars(due.with_for_update(skip_locked=True)).all()):
                return []
            lease = update(Message).where(Message.id.in_(ids), is_due).values(due_at=now() + LEASE)
            return list(db.scalars(lease.returning(Message)))

    async def _send(self, http: httpx.AsyncClient, url: str, message: Message) -> str | None:
        """Gives the fault, if there is one. It never holds the URL, which may hold a secret."""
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
                return None if response.is_success else f"HTTP {response.status_code}"
        except (httpx.HTTPError, TimeoutError) as error:
            return type(error).__name__

    def _settle(self, messages: list[Message], faults: list[str | None]) -> None:
        with self._database.begin() as db:
            for message, fault in zip(messages, faults, strict=True):
                if fault and message.attempts < len(RETRY_AFTER_SECONDS):
                    due = now() + timedelta(seconds=RETRY_AFTER_SECONDS[message.attempts])
                    retry = update(Message).values(
                        attempts=Message.attempts + 1, due_at=due, last_fault=fault
                    )
                    db.execute(retry.filter_by(id=message.id))
                    continue
                if fault:
                    log.error("Gave up on %s for %s: %s", message.type, message.subject, fault)
                db.execute(delete(Message).filter_by(id=message.id))
