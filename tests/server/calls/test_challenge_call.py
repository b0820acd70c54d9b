"""Spoken digits in a call. The server runs in this process, so that its digits are known."""

import asyncio
from contextlib import asynccontextmanager
from itertools import chain, cycle, takewhile
from types import SimpleNamespace

import av
import httpx
import pytest
from aiortc import RTCSessionDescription

from cli.bench.calls import EncodedVideo
from cli.playback import Tracks
from server.calls import challenger
from server.listener import Listener
from server.services import Services
from server.settings import load_settings, open_models
from server.sources.webrtc.connection import new_connection
from streaming.media.file_source import MediaFile
from streaming.synthetic import OWNER
from streaming.wording import LIVENESS
from tests.fixtures.spoken import write_spoken_clip
from tests.server.fixtures import bot
from tests.support import PATIENCE_SECONDS, bearer, code_of

KEY = "a key that is long enough"
DIGITS = "48217"


def client_of(listener):
    return httpx.AsyncClient(
        base_url=listener.url, headers=bearer(KEY), trust_env=False, timeout=PATIENCE_SECONDS
    )


def one_after_another(encoded_videos):
    """The packets of several videos on one time line."""
    start = 0
    for encoded_video in encoded_videos:
        for at, kind, packet in encoded_video.packets:
            moved = av.Packet(bytes(packet))
            moved.time_base = packet.time_base
            moved.pts = packet.pts + round(start / packet.time_base)
            yield start + at, kind, moved
        start += round(at)


@pytest.fixture(scope="module")
def talk(owner_call):
    """Encoded beforehand, so that a busy machine drops none of it."""
    return EncodedVideo.record(MediaFile(owner_call), 7)


@pytest.fixture(scope="module")
def silences(clip):
    return [
        EncodedVideo.record(MediaFile(clip(OWNER, 1, voice=False, seed=n)), 1)
        for n in range(20, 23)
    ]


class Call:
    """A session with default options, whose caller reacts to its events however late they come."""

    def __init__(self, services, http, session, silences):
        self.http = http
        self.path = f"/v1/sessions/{session['id']}"
        self._services = services
        self._session = session
        self._silences = silences

    def events(self):
        return self._services.sessions.events(self._session["id"], 0)

    def statuses(self):
        return [event["status"] for event in self.events() if event["type"] == "challenge"]

    def silence_until_asked(self):
        return takewhile(lambda _: not self.statuses(), cycle(self._silences))

    async def play(self, *parts):
        connection = new_connection()
        camera = Tracks(connection, waiting_frames=10_000)
        await connection.setLocalDescription(await connection.createOffer())
        headers = {**bearer(self._session["caller_token"]), "Content-Type": "application/sdp"}
        offer = connection.localDescription.sdp
        answer = await self.http.post(f"{self.path}/whip", content=offer, headers=headers)
        await connection.setRemoteDescription(RTCSessionDescription(answer.text, "answer"))
        await camera.until_connected()
        await camera.send_in_time(one_after_another(chain(*parts)))
        return connection

    def send_as_a_bot(self, *parts):
        server = SimpleNamespace(url=str(self.http.base_url).rstrip("/"))
        with bot.ready(server, self._session) as socket:
            bot.send_in_time(socket, bot.in_turn(chain(*parts)))

    async def report(self):
        await self.http.post(f"{self.path}/complete")
        return (await self.http.get(f"{self.path}/report")).json()["report"]


@pytest.fixture
def default_call(mien, silences, monkeypatch):
    monkeypatch.setattr(challenger, "new_digits", lambda: DIGITS)
    services = Services(load_settings(home=mien.home, api_key=KEY, port=0))
    listener = Listener(services.settings, services.models)

    @asynccontextmanager
    async def begin():
        client = client_of(listener)
        async with listener.running(), client as http, asyncio.timeout(2 * PATIENCE_SECONDS):
            wanted = {"profile_id": services.profiles.find("owner").id}
            session = (await http.post("/v1/sessions", json=wanted)).json()
            yield Call(services, http, session, silences)

    return begin


def test_a_played_recording_is_asked_for_digits_and_is_never_genuine(default_call, talk):
    async def run():
        async with default_call() as call:
            connection = await call.play([talk], call.silence_until_asked())
            assert code_of(await call.http.post(f"{call.path}/challenges")) == "challenge_pending"
            report = await call.report()
            await connection.close()
            return report, call.events()

    report, events = asyncio.run(run())
    assert any(event.get("awaits_challenge") for event in events)
    assert "genuine" not in [event.get("verdict") for event in events]
    assert (report["verdict"], report["reason"]["code"]) == (
        "inconclusive",
        "challenge_interrupted",
    )
    assert [challenge["status"] for challenge in report["challenges"]] == ["interrupted"]


def test_the_owner_who_says_the_digits_is_genuine(default_call, talk, tmp_path):
    spoken = write_spoken_clip(tmp_path / "answer.mp4", DIGITS, seconds=5, start=1, seed=3)
    answer = EncodedVideo.record(MediaFile(spoken), 5)

    async def run():
        async with default_call() as call:
            connection = await call.play([talk], call.silence_until_asked(), [answer])
            report = await call.report()
            await connection.close()
            approved = await call.http.put(f"{call.path}/decision", json={"outcome": "approve"})
            return report, call.statuses(), approved.json()["cannot_add"]

    report, statuses, cannot_add = asyncio.run(run())
    assert statuses == ["pending", "passed"]
    assert (report["verdict"], report["liveness"]) == ("genuine", "challenge"), report["reason"]
    assert report["liveness_meaning"] == LIVENESS["challenge"]
    assert cannot_add is None


@pytest.mark.slow
def test_a_bots_caller_is_genuine_only_after_the_digits(default_call, owner_call, clip, tmp_path):
    spoken = write_spoken_clip(tmp_path / "answer.mp4", DIGITS, seconds=5, start=1, seed=3)
    pauses = (clip(OWNER, 1, voice=False, seed=n) for n in range(20, 23))
    talk, answer, *pauses = map(bot.recorded, (owner_call, spoken, *pauses))

    async def run():
        async with default_call() as call:
            until_asked = takewhile(lambda _: not call.statuses(), cycle(pauses))
            await asyncio.to_thread(call.send_as_a_bot, [talk], until_asked, [answer])
            return await call.report(), call.events()

    report, events = asyncio.run(run())
    before = takewhile(lambda event: event.get("status") != "passed", events)
    assert "genuine" not in [event.get("verdict") for event in before]
    assert (report["verdict"], report["liveness"]) == ("genuine", "challenge"), report["reason"]


def test_a_server_that_cannot_ask_makes_only_attested_sessions(mien):
    settings = load_settings(home=mien.home, api_key=KEY, port=0, checks_off="challenge")
    listener = Listener(settings, open_models(settings))

    async def create(*bodies):
        async with listener.running(), client_of(listener) as http:
            return [await http.post("/v1/sessions", json=body) for body in bodies]

    default, attested = asyncio.run(create({}, {"liveness": "attested"}))
    assert code_of(default) == "check_unavailable"
    assert attested.status_code == 201
