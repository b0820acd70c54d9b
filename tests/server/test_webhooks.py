"""The outbox, to a real receiver."""

import asyncio
import base64
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from standardwebhooks import Webhook

from profiles import outbox
from profiles.database import connect
from server import webhooks
from server.webhooks import RETRY_AFTER_SECONDS, Courier


@pytest.fixture
def receiver():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            server.requests.append((self.path, dict(self.headers), body))
            self.send_response(server.status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.status = [], 200
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def deliver(workspace, receiver, new_session, monkeypatch, travel):
    """One message waits. Each round is by a new courier, as after a restart."""
    monkeypatch.setattr(webhooks, "POLL_SECONDS", 0)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")

    def run(url=f"http://127.0.0.1:{receiver.server_port}/hook"):
        asyncio.run(Courier(workspace.database, url, workspace.keyring.webhook_secret).run_next())
        return len(receiver.requests)

    run(url=None)  # with no URL, what the enrolment left is dropped
    workspace.lifecycle.end(new_session(reference="case 7"), "cancelled")
    return run


def test_a_message_is_signed_and_retried_until_it_is_taken(mien, deliver, receiver, travel):
    receiver.status = 307
    assert (deliver(), deliver()) == (1, 1)
    assert "HTTP 307" in mien.run("webhooks", expect=0, COLUMNS="200").stdout
    travel(seconds=RETRY_AFTER_SECONDS[0])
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
    assert "Gave up on session.cancelled" in caplog.text


def test_couriers_that_race_send_each_message_once(database_url, receiver, monkeypatch):
    monkeypatch.setattr(webhooks, "POLL_SECONDS", 0)
    monkeypatch.setattr(webhooks, "MESSAGES_AT_ONCE", 1)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    database, secret = connect(database_url, bytes(64)), base64.b64encode(bytes(32)).decode()
    with database.begin() as db:
        for number in range(8):
            outbox.post(db, "session.live", f"sess_{number}")
    courier = Courier(database, f"http://127.0.0.1:{receiver.server_port}", secret)

    async def race():
        while len(receiver.requests) < 8:
            await asyncio.gather(*(courier.run_next() for _ in range(4)))

    asyncio.run(race())
    database.kw["bind"].dispose()
    assert len({body for *_, body in receiver.requests}) == len(receiver.requests) == 8


def test_a_replica_with_no_url_leaves_messages_to_the_others(database_url, monkeypatch, travel):
    monkeypatch.setattr(webhooks, "POLL_SECONDS", 0)
    database, secret = connect(database_url, bytes(64)), base64.b64encode(bytes(32)).decode()
    with database.begin() as db:
        outbox.post(db, "session.live", "sess_1")

    def is_kept():
        asyncio.run(Courier(database, None, secret).run_next())
        with database() as db:
            return bool(db.query(outbox.Message).count())

    assert is_kept() == database_url.startswith("postgres")
    travel(minutes=2)
    assert not is_kept()
    database.kw["bind"].dispose()
