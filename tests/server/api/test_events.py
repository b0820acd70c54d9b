"""Subscribers, slow and quick, on one event loop."""

import asyncio
import json
from datetime import timedelta

from common.times import now
from server.api.routes import events
from server.api.routes.events import Subscriber
from server.sessions.feed import WAITING_EVENTS, Feed
from streaming.events import Challenge

COUNT = 4 * WAITING_EVENTS


class Socket:
    def __init__(self, is_reading=True):
        self.received, self.reading = [], asyncio.Event()
        if is_reading:
            self.reading.set()

    async def send_text(self, text):
        await self.reading.wait()
        self.received.append(json.loads(text))

    async def close(self):
        pass


def test_a_slow_subscriber_holds_nobody_up_and_misses_nothing(workspace, new_session, monkeypatch):
    session_id = new_session()
    token = workspace.credentials.issue_token("caller", session_id, now() + timedelta(1))
    answer = Challenge(id="chal_1", status="lips_still", digits="1", seconds=1, attempt=1)

    def happen():
        workspace.lifecycle.go_live(session_id)
        for _ in range(COUNT - 2):
            workspace.lifecycle.record_challenge(session_id, answer)
        workspace.lifecycle.end(session_id, "completed")

    async def run():
        feed = Feed()
        workspace.journal.announce = feed.announce

        async def follow(socket, after=0):
            with feed.subscribe(session_id) as inbox:
                await Subscriber(socket, workspace, session_id, token, after).follow(inbox)
            return [event["seq"] for event in socket.received]

        quick, slow = Socket(), Socket(is_reading=False)
        following = [asyncio.create_task(follow(socket)) for socket in (quick, slow)]
        await asyncio.sleep(0.1)
        await asyncio.to_thread(happen)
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
