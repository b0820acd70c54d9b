"""The outbox, to a real receiver."""

import asyncio
import base64
from datetime import timedelta
from email.utils import format_datetime

import pytest
from standardwebhooks import Webhook

from common.times import now
from server import webhooks
from server.webhooks import RETRY_AFTER_SECONDS, WebhookSender
from storage import outbox
from storage.database import connect
from tests.support import wait_for


@pytest.fixture
def deliver(services, receiver, new_session, monkeypatch, travel):
    """One message waits. Each round is by a new sender, as after a restart."""
    monkeypatch.setattr(webhooks, "POLL_SECONDS", 0)

    def run(url=f"{receiver.url}/hook"):
        asyncio.run(
            WebhookSender(services.database, url, services.keyring.webhook_secret).run_next()
        )
        return len(receiver.requests)

    run(url=None)  # with no URL, what the enrolment left is dropped
    services.lifecycle.end(new_session(reference="case 7"), "cancelled")
    return run


def test_a_message_is_signed_and_retried_until_it_is_taken(mien, deliver, receiver, travel):
    receiver.status = 307
    assert (deliver(), deliver()) == (1, 1)
    assert "HTTP 307" in mien.run("webhooks", expect=0, COLUMNS="200").stdout
    travel(seconds=RETRY_AFTER_SECONDS[0] * (1 + webhooks.JITTER))
    receiver.status = 204
    assert deliver() == 2
    travel(days=9)
    assert deliver() == 2

    verifier = Webhook(mien.run("webhooks", "secret", expect=0).stdout.strip())
    for path, headers, body in receiver.requests:
        message = verifier.verify(body, headers)
        assert (path, message["type"]) == ("/hook", "session.cancelled")
        assert message["data"]["reference"] == "case 7"
    assert len({headers["webhook-id"] for _, headers, _ in receiver.requests}) == 1


def test_a_message_is_given_up_in_the_end(deliver, receiver, travel, caplog):
    receiver.status = 500
    for _ in range(len(RETRY_AFTER_SECONDS) + 3):
        deliver()
        travel(days=2)
    assert len(receiver.requests) == len(RETRY_AFTER_SECONDS) + 1
    assert "session.cancelled" in caplog.text


class Outbox:
    """A database with nothing but messages, and a sender for them."""

    def __init__(self, database, receiver):
        self.database = database
        self.receiver = receiver
        self.sender = self.new_sender(receiver.url)

    def new_sender(self, url):
        return WebhookSender(self.database, url, base64.b64encode(bytes(32)).decode())

    def post(self, kind, count=1):
        with self.database.begin() as db:
            for number in range(count):
                outbox.post(db, kind, f"sess_{number}")

    def send(self):
        """Gives the number of requests so far."""
        asyncio.run(self.sender.run_next())
        return len(self.receiver.requests)

    def waits(self):
        """The seconds until each message's next try."""
        with self.database() as db:
            return [(x.due_at - now()).total_seconds() for x in db.query(outbox.Message)]


@pytest.fixture
def messages(database_url, receiver, monkeypatch, travel):
    monkeypatch.setattr(webhooks, "POLL_SECONDS", 0.01)
    database = connect(database_url, bytes(64))
    yield Outbox(database, receiver)
    database.kw["bind"].dispose()


on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


def test_senders_that_race_send_each_message_once(messages, receiver, monkeypatch):
    monkeypatch.setattr(webhooks, "MESSAGES_AT_ONCE", 1)
    messages.post("session.live", 8)

    async def race():
        while len(receiver.requests) < 8:
            await asyncio.gather(*(messages.sender.run_next() for _ in range(4)))

    asyncio.run(race())
    assert len({body for *_, body in receiver.requests}) == len(receiver.requests) == 8


def test_a_replica_with_no_url_leaves_messages_to_the_others(messages, database_url, travel):
    messages.post("session.live")
    messages.sender = messages.new_sender(None)
    messages.send()
    assert bool(messages.waits()) == database_url.startswith("postgres")
    travel(minutes=2)
    messages.send()
    assert not messages.waits()


@pytest.mark.parametrize(
    ("hanging", "count", "next_kind"),
    [
        ("session.live", 300, "session.suspect"),
        ("session.suspect", 5, "session.suspect"),
        ("session.live", 5, "session.completed"),
    ],
)
def test_a_message_does_not_wait_for_those_that_hang(
    messages, receiver, monkeypatch, hanging, count, next_kind
):
    monkeypatch.setattr(webhooks, "TIMEOUT_SECONDS", 3600)
    receiver.hangs_on = hanging.encode()
    messages.post(hanging, count)
    held = min(count, webhooks.MESSAGES_AT_ONCE)

    async def run():
        sending = asyncio.create_task(messages.sender.run_next())
        await asyncio.to_thread(wait_for, lambda: len(receiver.requests) == held)
        await asyncio.to_thread(messages.post, next_kind)
        await asyncio.to_thread(wait_for, lambda: len(receiver.requests) > held)
        sending.cancel()

    asyncio.run(run())
    assert [next_kind.encode() in body for *_, body in receiver.requests[held:]] == [True]


@on_sqlite
def test_a_receiver_that_never_answers_is_tried_again_at_scattered_times(
    messages, receiver, monkeypatch
):
    monkeypatch.setattr(webhooks, "TIMEOUT_SECONDS", 0.05)
    receiver.hangs_on = b"session"
    messages.post("session.live", 10)
    messages.send()
    assert len(set(messages.waits())) > 5
    assert all(5 <= wait <= 6 for wait in messages.waits())


@on_sqlite
@pytest.mark.parametrize(
    ("header", "least"),
    [("120", 120), (timedelta(hours=1), 3599), ("9" * 400, 86_400), ("soon", 5), ("-7", 5)],
    ids=["seconds", "date", "endless", "word", "negative"],
)
def test_retry_after_is_honoured(messages, receiver, header, least):
    is_date = isinstance(header, timedelta)
    receiver.retry_after = format_datetime(now() + header, usegmt=True) if is_date else header
    receiver.status = 503
    messages.post("session.live")
    messages.send()
    [wait] = messages.waits()
    assert least <= wait <= (least + 1) * (1 + webhooks.JITTER)


@on_sqlite
def test_a_busy_receiver_gets_only_suspicions_until_it_is_ready(messages, receiver, travel):
    receiver.status = 429
    receiver.retry_after = "60"
    messages.post("session.live")
    messages.send()
    receiver.status = 200
    messages.post("session.completed")
    messages.post("session.suspect")
    assert messages.send() == 2
    assert b"session.suspect" in receiver.requests[-1][2]
    travel(seconds=80)
    assert messages.send() == 4


@on_sqlite
def test_a_410_stops_no_other_message_and_loses_none(messages, receiver, travel):
    receiver.status = 410
    messages.post("session.live")
    messages.send()
    receiver.status = 200
    messages.post("session.suspect")
    assert messages.send() == 2
    travel(minutes=1)
    assert (messages.send(), messages.waits()) == (3, [])
