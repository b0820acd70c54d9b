"""One long call while many come and go. SOAK_MINUTES and SOAK_CALLS set how long and how many."""

import asyncio
import itertools
import json
import os
import re
import time
from contextlib import asynccontextmanager

import av
import psutil
import pytest
from websockets.asyncio.client import connect

from cli.bench.calls import EncodedVideo
from cli.playback import Tracks
from server.sources.webrtc.connection import new_connection
from streaming.media.file_source import MediaFile
from tests.server.fixtures.calling import complete, get_answer, negotiate, vanish
from tests.support import bearer

MINUTES = float(os.environ.get("SOAK_MINUTES", 30))
CALLS = int(os.environ.get("SOAK_CALLS", 200))
ROUNDS = max(4, round(MINUTES / 3))
VIDEO_SECONDS = 6
SHORT_CALL_SECONDS = 3
LAPSE_SECONDS = 18  # the server has given up on every link that fell silent by then
# At any time after the second round. Thread pools grow and shrink.
ALLOWED_GROWTH = {"megabytes": 20, "threads": 4, "descriptors": 4, "sockets": 0, "tasks": 0}


async def play_for_ever(encoded_video, tracks):
    began = time.monotonic()
    for start in itertools.count(0, VIDEO_SECONDS):
        for at, kind, recorded in encoded_video.packets:
            await asyncio.sleep(began + start + at - time.monotonic())
            packet = av.Packet(bytes(recorded))
            packet.pts = recorded.pts + round(start / recorded.time_base)
            packet.time_base = recorded.time_base
            tracks.send(kind, packet)


@asynccontextmanager
async def on_call(server, session, encoded_video):
    connection = new_connection()
    tracks = Tracks(connection, waiting_frames=len(encoded_video.packets))
    answer = await negotiate(server, session, connection)
    await tracks.until_connected()
    playing = asyncio.create_task(play_for_ever(encoded_video, tracks))
    yield connection, answer.headers["Location"]
    playing.cancel()
    await connection.close()


async def subscribe(server, session):
    socket = await connect(
        f"{server.url.replace('http', 'ws')}/v1/sessions/{session['id']}/events", max_queue=None
    )
    await socket.send(json.dumps({"token": session["viewer_token"]}))
    return socket


async def never_connect(server, session, encoded_video):
    connection = new_connection()
    Tracks(connection, 1)
    await connection.setLocalDescription(await connection.createOffer())
    await connection.close()
    await get_answer(server, session, connection.localDescription.sdp)


async def watched_call(server, session, encoded_video, says_goodbye):
    subscriber, viewer = await subscribe(server, session), new_connection()
    async with on_call(server, session, encoded_video) as (caller, location):
        while "window" not in json.loads(await subscriber.recv()):
            pass
        for kind in ("audio", "video"):
            viewer.addTransceiver(kind, "recvonly")
        await negotiate(server, session, viewer, route="whep", role="viewer")
        await asyncio.sleep(SHORT_CALL_SECONDS - 1)
        if says_goodbye:
            headers = bearer(session["caller_token"])
            await asyncio.to_thread(server.http.delete, location, headers=headers)
            await asyncio.to_thread(complete, server, session)
            await asyncio.gather(viewer.close(), subscriber.close())
        else:
            subscriber.transport.abort()
            await asyncio.gather(vanish(caller), vanish(viewer))


async def short_call(server, encoded_video, number):
    session = await asyncio.to_thread(server.new_session)
    if number % 4 == 3:
        await never_connect(server, session, encoded_video)
    else:
        await watched_call(server, session, encoded_video, says_goodbye=number % 4 != 1)


def measure(server):
    """The least of several looks, which leaves out what is only passing."""
    process, looks = psutil.Process(server.process.pid), []
    for _ in range(10):
        tasks = re.search(r"(?m)^mien_tasks (\d+)", server.http.get("/metrics").text)[1]
        kept_alive = sum(x.status == "ESTABLISHED" for x in process.net_connections("tcp"))
        looks.append(
            {
                "megabytes": process.memory_info().rss // 2**20,
                "threads": process.num_threads(),
                "descriptors": process.num_fds(),
                "sockets": kept_alive + len(process.net_connections("udp")),
                "tasks": int(tasks),
            }
        )
        time.sleep(0.2)
    return {name: min(look[name] for look in looks) for name in ALLOWED_GROWTH}


@pytest.mark.soak
def test_a_server_keeps_nothing_of_the_calls_that_it_had(mien, owner_call, capsys):
    encoded_video, series = EncodedVideo.record(MediaFile(owner_call), VIDEO_SECONDS), []
    pause = max(0, 60 * MINUTES - ROUNDS * (LAPSE_SECONDS + SHORT_CALL_SECONDS + 2)) / CALLS

    async def run(server, session):
        began = time.monotonic()
        async with on_call(server, session, encoded_video):
            for part in range(ROUNDS):
                done = CALLS * (part + 1) // ROUNDS
                async with asyncio.TaskGroup() as calls:
                    for number in range(CALLS * part // ROUNDS, done):
                        calls.create_task(
                            asyncio.wait_for(short_call(server, encoded_video, number), 120)
                        )
                        await asyncio.sleep(pause)
                await asyncio.sleep(LAPSE_SECONDS)
                series.append(await asyncio.to_thread(measure, server))
                with capsys.disabled():
                    print(
                        f"\n{(time.monotonic() - began) / 60:4.1f} min, {done} calls:", series[-1]
                    )
        return time.monotonic() - began

    with mien.serve(MIEN_MAX_CALLS="30") as server:
        session = server.new_session()
        seconds = asyncio.run(run(server, session))
        complete(server, session)
        steps = [x for x in server.events(session["id"], server.key) if "window" in x]

    scored = sum(step["type"] == "score" for step in steps)
    print(f"The long call: {seconds:.0f} s, {len(steps)} events, {scored} scores")
    assert len(steps) == pytest.approx(seconds, abs=5)
    assert any(step["type"] == "score" for step in steps[-10:])
    for name, allowed in ALLOWED_GROWTH.items():
        assert max(look[name] for look in series[2:]) - series[1][name] <= allowed, name
