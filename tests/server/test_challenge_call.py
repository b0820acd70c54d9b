"""Spoken digits over WebRTC. The server runs in this process, so that its digits are known."""

import asyncio
from contextlib import asynccontextmanager
from dataclasses import replace
from fractions import Fraction
from itertools import count

import av
import httpx
import pytest
from aiortc import RTCSessionDescription

from server.listener import Listener
from server.sessions import challenger
from server.settings import load_settings
from server.webrtc.link import new_connection
from server.webrtc.playback import Playback
from server.workspace import Workspace
from streaming.file_source import MediaFile
from streaming.synthetic import OWNER
from streaming.verdict import GENUINE_FROM
from streaming.wording import LIVENESS
from tests.spoken import write_spoken_clip
from tests.support import PATIENCE_SECONDS, bearer, code_of

KEY = "a key that is long enough"
DIGITS = "48217"


def client_of(listener):
    return httpx.AsyncClient(
        base_url=listener.url, headers=bearer(KEY), trust_env=False, timeout=PATIENCE_SECONDS
    )


def one_after_another(clips):
    """The media of several files on one time line. Each comes with its length in seconds."""
    start = 0
    for path, seconds in clips:
        for media in MediaFile(path):
            if media.time >= seconds:
                continue
            if isinstance(media.frame, av.AudioFrame):
                media.frame.time_base = Fraction(1, media.frame.sample_rate)
                media.frame.pts = round((start + media.time) * media.frame.sample_rate)
            yield replace(media, time=start + media.time)
        start += seconds


class Call:
    """A session with default options, whose caller reacts to its events however late they come."""

    def __init__(self, workspace, http, session, clip):
        self.http = http
        self.path = f"/v1/sessions/{session['id']}"
        self._workspace = workspace
        self._session = session
        self._clip = clip

    def events(self):
        return self._workspace.sessions.events(self._session["id"], 0)

    def statuses(self):
        return [event["status"] for event in self.events() if event["type"] == "challenge"]

    def listening_until(self, challenge_events):
        for seed in count(20):
            if len(self.statuses()) >= challenge_events:
                return
            yield self._clip(OWNER, 1, voice=False, seed=20 + seed % 3), 1

    async def play(self, clips):
        connection = new_connection()
        camera = Playback(one_after_another(clips), connection)
        await connection.setLocalDescription(await connection.createOffer())
        headers = {**bearer(self._session["caller_token"]), "Content-Type": "application/sdp"}
        offer = connection.localDescription.sdp
        answer = await self.http.post(f"{self.path}/whip", content=offer, headers=headers)
        await connection.setRemoteDescription(RTCSessionDescription(answer.text, "answer"))
        await camera.until_connected()
        await camera.play()
        return connection

    async def report(self):
        await self.http.post(f"{self.path}/complete")
        return (await self.http.get(f"{self.path}/report")).json()["report"]


@pytest.fixture
def default_call(mien, clip, monkeypatch):
    monkeypatch.setattr(challenger, "new_digits", lambda: DIGITS)
    workspace = Workspace(load_settings(home=mien.home, api_key=KEY, port=0))
    listener = Listener(workspace)
    for seed in range(20, 23):  # now, as drawing a clip would stall the call
        clip(OWNER, 1, voice=False, seed=seed)

    @asynccontextmanager
    async def begin():
        client = client_of(listener)
        async with listener.running(), client as http, asyncio.timeout(2 * PATIENCE_SECONDS):
            wanted = {"profile_id": workspace.find_profile("owner").id}
            session = (await http.post("/v1/sessions", json=wanted)).json()
            yield Call(workspace, http, session, clip)

    return begin


def test_a_played_recording_is_asked_for_digits_and_is_never_genuine(default_call, owner_call):
    async def run():
        async with default_call() as call:

            def recording():
                yield owner_call, 7
                yield from call.listening_until(challenge_events=1)

            connection = await call.play(recording())
            assert code_of(await call.http.post(f"{call.path}/challenges")) == "challenge_pending"
            report = await call.report()
            await connection.close()
            return report, call.events()

    report, events = asyncio.run(run())
    assert max(event.get("rolling", 0) for event in events) > GENUINE_FROM
    assert "genuine" not in [event.get("verdict") for event in events]
    assert (report["verdict"], report["reason"]["code"]) == (
        "inconclusive",
        "challenge_interrupted",
    )
    assert [challenge["status"] for challenge in report["challenges"]] == ["interrupted"]


def test_the_owner_who_says_the_digits_is_genuine(default_call, owner_call, tmp_path):
    answer = write_spoken_clip(tmp_path / "answer.mp4", DIGITS, seconds=5, start=1, seed=3)

    async def run():
        async with default_call() as call:

            def owner():
                yield owner_call, 7
                yield from call.listening_until(challenge_events=1)
                yield answer, 5

            connection = await call.play(owner())
            report = await call.report()
            await connection.close()
            return report, call.statuses()

    report, statuses = asyncio.run(run())
    assert statuses == ["pending", "passed"]
    assert (report["verdict"], report["liveness"]) == ("genuine", "challenge"), report["reason"]
    assert report["liveness_meaning"] == LIVENESS["challenge"]


def test_a_server_that_cannot_ask_makes_only_attested_sessions(mien):
    settings = load_settings(home=mien.home, api_key=KEY, port=0, checks_off="challenge")
    listener = Listener(Workspace(settings))

    async def create(*bodies):
        async with listener.running(), client_of(listener) as http:
            return [await http.post("/v1/sessions", json=body) for body in bodies]

    default, attested = asyncio.run(create({}, {"liveness": "attested"}))
    assert code_of(default) == "check_unavailable"
    assert attested.status_code == 201
