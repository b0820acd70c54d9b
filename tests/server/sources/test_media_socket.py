"""A meeting bot, against the real server."""

import asyncio
import json
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
from websockets import ConnectionClosed

from server.network_settings import MAX_MEDIA_MESSAGE_BYTES, MAX_MESSAGE_BYTES
from server.sources.websocket.wire import MAX_SECONDS_APART
from streaming.synthetic import OWNER
from tests.docs.pages import ROOT
from tests.server.fixtures.bot import (
    ending,
    greeted,
    jpeg,
    media_url,
    message,
    ready,
    recorded,
    send_in_time,
)
from tests.server.fixtures.calling import complete, make_offer, post_offer
from tests.server.fixtures.frames import encoded_pictures
from tests.server.fixtures.raw import until_scored
from tests.server.fixtures.replicas import frames, join, replica
from tests.support import PATIENCE_SECONDS, Mien, code_of, wait_for

EXAMPLE = ROOT / "docs/example/bot.py"
SHOP = "https://shop.example"
SILENCE = bytes(640)  # 20 ms
GREY = jpeg(np.full((48, 64), 128, np.uint8))


@pytest.fixture(scope="module")
def server(enrolled_home, tmp_path_factory):
    home = shutil.copytree(enrolled_home, tmp_path_factory.mktemp("server") / "home")
    with Mien(home, MIEN_ALLOWED_ORIGINS=SHOP, MIEN_CHECKS_OFF="replay").serve() as running:
        yield running


def refusal(server, session, **greeting):
    with greeted(server, session, **greeting) as socket:
        return ending(socket)


def events_of(server, session, kind):
    page = server.http.get(f"/v1/sessions/{session['id']}/events", params={"limit": 200}).json()
    return [event for event in page["data"] if event["type"] == kind]


def hints_of(server, session):
    return [event["code"] for event in events_of(server, session, "hint")]


def run_example(server, session, video):
    command = [sys.executable, EXAMPLE, media_url(server, session), session["caller_token"], video]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True)


async def watch(server, session):
    connection, _ = await join(server, session, "whep", "viewer", "audio", "video")
    sounds = [x for _ in range(10) for x in await frames(connection, 0)]
    pictures = await frames(connection, 1)
    await connection.close()
    return max(np.abs(x.to_ndarray()).max() for x in sounds), pictures[-1].width


def test_the_example_is_scored_while_an_agent_sees_and_hears_it(server, owner_call):
    session = server.new_session()
    with run_example(server, session, owner_call) as bot:
        wait_for(lambda: hints_of(server, session) or bot.poll())
        loudest, width = asyncio.run(watch(server, session))
        assert (bot.stderr.read(), bot.wait()) == ("", 0)
    assert loudest > 1000 and width == 320
    assert complete(server, session)["verdict"] == "genuine"


def test_only_the_caller_of_an_open_session_is_admitted(server):
    session, other = server.new_session(), server.new_session()
    assert refusal(server, session, token=None) == (4401, "unauthorized")
    assert refusal(server, session, token="wrong") == (4401, "unauthorized")
    for token in server.key, session["agent_token"], session["viewer_token"], other["caller_token"]:
        assert refusal(server, session, token=token) == (4403, "forbidden")
    for wrong in {"video": "png"}, {"sample_rate": 1}, {"audio": "pcm"}:
        assert refusal(server, session, **wrong) == (4422, "invalid_request")
    with ready(server, session) as socket:
        assert refusal(server, session) == (4409, "already_publishing")
        offer = make_offer("audio", "video")
        assert code_of(post_offer(server, session, offer)) == "already_publishing"
        server.http.post(f"/v1/sessions/{session['id']}/cancel")
        assert ending(socket) == (1000, None)
    assert refusal(server, session) == (4409, "session_ended")


def test_consent_is_needed_as_for_a_call_and_no_page_gets_around_it(server):
    assert refusal(server, server.new_session(None)) == (4422, "consent_required")
    session = server.new_session()
    assert refusal(server, session, origin=SHOP) == (4422, "consent_required")
    for origin in "https://other.example", "null":
        assert refusal(server, session, origin=origin) == (4403, "forbidden")
    with ready(server, session, origin=server.url):
        pass
    with ready(server, server.new_session(consent_attested=True), origin=SHOP):
        pass


def test_a_bad_message_is_explained_and_the_bot_may_come_back_at_once(server):
    session = server.new_session()
    for sent, code in ("text", "bad_media"), (message(b"a", 20, SILENCE), "bad_timestamp"):
        with ready(server, session) as socket:
            socket.send(message(b"a", 0, SILENCE))
            socket.send(sent)
            assert ending(socket) == (4400, code)


def test_only_an_admitted_call_may_send_large_messages(server):
    session = server.new_session()
    with server.subscribe(session["id"], session["caller_token"]) as socket:
        for _ in range(3):
            socket.send(bytes(MAX_MESSAGE_BYTES - 100))
            assert socket.ping().wait(PATIENCE_SECONDS)
        socket.send(bytes(2 * MAX_MESSAGE_BYTES))
        assert ending(socket) == (1009, None)
    assert refusal(server, session, token="x" * MAX_MESSAGE_BYTES) == (1009, None)
    with ready(server, session) as socket:
        largest = message(b"v", 0, GREY).ljust(MAX_MEDIA_MESSAGE_BYTES, b"\0")
        socket.send(largest)
        assert socket.ping().wait(PATIENCE_SECONDS)
        with suppress(ConnectionClosed):
            socket.send(largest + b"\0")
        assert ending(socket)[0] in (1009, 1006)  # a reset may overtake the reason


def test_h264_that_begins_between_key_frames_is_asked_for_one(server):
    with ready(server, server.new_session(), video="h264") as socket:
        socket.send(message(b"v", 0, encoded_pictures("H264", (64, 48), 2)[1]))
        assert json.loads(socket.recv(PATIENCE_SECONDS)) == {"type": "key_frame_needed"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("picture", "each_second", "hint"),
    [
        (jpeg(np.zeros((2160, 3840), np.uint8)), 5, "too_much_video"),
        (GREY.ljust(10**6, b"\0"), 20, "too_much_video"),
        (GREY, 1500, "too_much_video"),
        (jpeg(np.full((1, 60_000), 128, np.uint8)), 25, "no_face"),
        (GREY[:100], 25, "poor_connection"),
    ],
    ids=["4K", "too many bits", "too many messages", "a strip", "damaged"],
)
def test_pictures_that_cannot_be_used_get_their_hint(server, picture, each_second, hint):
    session = server.new_session()
    messages = [(at, message(b"v", at, picture)) for at in np.arange(0, 3, 1 / each_second)]
    messages += [(at, message(b"a", at, SILENCE)) for at in np.arange(0, 3, 0.02)]
    with ready(server, session) as socket:
        send_in_time(socket, sorted(messages))
        wait_for(lambda: len(hints_of(server, session)) >= 3)
    complete(server, session)
    assert hint in hints_of(server, session)


@pytest.mark.slow
def test_a_file_that_is_sent_too_fast_gains_no_time_by_reconnecting(server, owner_call):
    session = server.new_session()
    began = time.monotonic()
    for _ in range(2):
        with ready(server, session) as socket:
            with suppress(ConnectionClosed):
                for _, data in recorded(owner_call):
                    socket.send(data)
            assert ending(socket) == (4400, "bad_timestamp")
    elapsed = time.monotonic() - began
    assert elapsed > 2 * (MAX_SECONDS_APART - 0.1)
    assert complete(server, session)["speech_seconds"] <= elapsed


@pytest.mark.slow
def test_a_message_in_endless_fragments_is_cut_off(server):
    with ready(server, server.new_session()) as socket:
        with suppress(OSError):
            socket.socket.sendall(b"\x02\x80" + bytes(4) + (b"\x00\x80" + bytes(4)) * 5 * 10**6)
        assert ending(socket) in [(1008, None), (1006, None)]


@pytest.mark.slow
def test_a_silent_bot_is_told_and_loses_its_place(server):
    with ready(server, session := server.new_session()) as socket:
        assert ending(socket) == (4408, "request_timeout")
    with ready(server, session):
        pass


@pytest.mark.slow
def test_the_example_says_why_it_was_stopped(server, owner_call):
    session = server.new_session()
    with run_example(server, session, owner_call) as bot:
        wait_for(lambda: hints_of(server, session))
        complete(server, session)
        assert "1000" in bot.stderr.read()
    with run_example(server, session, owner_call) as bot:
        assert ("has ended" in bot.stderr.read(), bot.wait()) == (True, 1)


@pytest.mark.slow
def test_a_stranger_is_suspect_at_any_sample_rate(server, stranger_call):
    session = server.new_session()
    with ready(server, session, video="h264", sample_rate=48_000) as socket:
        send_in_time(socket, recorded(stranger_call, "h264", sample_rate=48_000, b_frames=2))
    assert complete(server, session)["verdict"] == "suspect"


@pytest.mark.slow
def test_h264_that_is_too_coarse_is_not_judged(server, owner_call):
    session = server.new_session()
    with ready(server, session, video="h264") as socket:
        send_in_time(socket, recorded(owner_call, "h264", crf="35"))
    result = complete(server, session)
    assert (result["verdict"], result["reason"]["code"]) == ("inconclusive", "poor_connection")


@pytest.mark.slow
def test_a_bot_is_reached_through_any_replica_and_moves_on_when_its_own_stops(
    enrolled_on_postgres, clip, tmp_path
):
    shared = enrolled_on_postgres()
    messages = recorded(clip(OWNER, 20, seed=3))
    with (
        replica(tmp_path, shared, MIEN_DRAIN_SECONDS="3", MIEN_MAX_CALLS="1") as first,
        replica(tmp_path, shared) as second,
        ThreadPoolExecutor() as pool,
    ):
        session, late = first.new_session(), first.new_session()
        with ready(first, session) as socket, second.subscribe(session["id"], second.key) as events:
            pool.submit(send_in_time, socket, messages)
            until_scored(events)
            assert refusal(first, late) == (4503, "server_full")
            assert refusal(second, session) == (4409, "already_publishing")
            assert asyncio.run(watch(second, session))[1] == 320
            asked = second.http.post(f"/v1/sessions/{session['id']}/challenges")
            assert asked.json()["status"] == "pending"
            first.process.terminate()
            assert ending(socket) == (1012, None)
        assert first.process.wait(PATIENCE_SECONDS) == 0
        scores = events_of(second, session, "score")
        assert events_of(second, session, "challenge")[-1]["status"] != "pending"
        with ready(second, session) as socket:
            pool.submit(send_in_time, socket, messages)
            wait_for(lambda: len(events_of(second, session, "score")) > len(scores))
            assert complete(second, session)["state"] == "completed"
            assert ending(socket) == (1000, None)
