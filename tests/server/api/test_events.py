"""A session's events: as a list, and to subscribers, slow and quick, on one event loop."""

import asyncio
import json

import pytest
from fastapi.testclient import TestClient

from server.api.routes import events
from server.api.routes.events import Subscriber
from server.app import create_app
from server.services import Services
from server.sessions import service
from server.sessions.feed import WAITING_EVENTS, Feed
from streaming.events import Challenge
from tests.support import DESK, bearer, code_of

COUNT = 4 * WAITING_EVENTS


class Socket:
    def __init__(self, is_reading=True):
        self.received = []
        self.reading = asyncio.Event()
        if is_reading:
            self.reading.set()

    async def send_text(self, text):
        await self.reading.wait()
        self.received.append(json.loads(text))

    async def close(self):
        pass


def test_a_slow_subscriber_holds_nobody_up_and_misses_nothing(services, new_session, monkeypatch):
    session_id = new_session()
    token = services.sessions.renew_tokens(session_id, DESK).caller
    answer = Challenge(id="chal_1", status="lips_still", digits="1", seconds=1, attempt=1)

    def happen(lifecycle):
        lifecycle.go_live(session_id)
        for _ in range(COUNT - 2):
            lifecycle.record_challenge(session_id, answer)
        lifecycle.end(session_id, "completed")

    async def run():
        feed = Feed()
        announcing = Services(services.settings, services.models, feed.announce)

        async def follow(socket, after=0):
            with feed.subscribe(session_id) as inbox:
                await Subscriber(socket, services, session_id, token, after).follow(inbox)
            return [event["seq"] for event in socket.received]

        quick = Socket()
        slow = Socket(is_reading=False)
        following = [asyncio.create_task(follow(socket)) for socket in (quick, slow)]
        await asyncio.sleep(0.1)
        await asyncio.to_thread(happen, announcing.lifecycle)
        assert await following[0] == [*range(1, COUNT + 1)]
        assert not slow.received
        slow.reading.set()
        assert await following[1] == [*range(1, COUNT + 1)]
        assert await follow(Socket(), after=9) == [*range(10, COUNT + 1)]
        assert quick.received[1]["status"] == "misheard"  # what a caller is told

        monkeypatch.setattr(events, "SEND_SECONDS", 0.01)
        [dropped] = await asyncio.gather(follow(Socket(is_reading=False)), return_exceptions=True)
        assert isinstance(dropped, TimeoutError)

    asyncio.run(run())


@pytest.mark.parametrize("shows_scores", [False, True])
def test_the_list_holds_what_the_socket_sends(
    services, new_session, record_call, monkeypatch, shows_scores
):
    record_call(session_id := new_session(show_score_to_caller=shows_scores))
    answer = Challenge(id="chal_1", status="lips_still", digits="1", seconds=1, attempt=1)
    services.lifecycle.record_challenge(session_id, answer)
    services.lifecycle.end(session_id, "completed")
    monkeypatch.setattr(service, "EVENTS_PER_READ", 3)
    path = f"/v1/sessions/{session_id}/events"
    with TestClient(create_app(services.settings, services.models)) as http:
        for role in ("viewer", "caller"):
            token = getattr(services.sessions.renew_tokens(session_id, DESK), role)
            http.headers = bearer(token)
            with http.websocket_connect(path) as socket:
                socket.send_json({"token": token})
                sent = [socket.receive_json()]
                while sent[-1].get("state") != "completed":
                    sent.append(socket.receive_json())
            pages = [http.get(path, params={"limit": 2}).json()]
            while cursor := pages[-1]["next_cursor"]:
                pages.append(http.get(path, params={"limit": 2, "cursor": cursor}).json())
            assert [page["data"] for page in pages] == [
                sent[start : start + 2] for start in range(0, len(sent), 2)
            ]
            assert http.get(path, params={"after": sent[1]["seq"]}).json()["data"] == sent[2:]
            is_told = shows_scores or role == "viewer"
            for secret in ("score", "verdict", "lips_still"):
                assert (f'"{secret}"' in json.dumps(pages)) == is_told
        for query in ("after=-1", "after=", "limit=201", "cursor=x", "after=1&after=2", "since=1"):
            assert code_of(http.get(f"{path}?{query}")) == "invalid_request"
        key = services.credentials.issue("agent", "desk 4", None)[1]
        assert http.get("/v1/sessions/none/events", headers=bearer(key)).status_code == 404
