"""What one client can make the server hold, and that the others go on being served."""

import asyncio
import json
import os
import select
import shutil
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import pytest
from websockets import ConnectionClosed
from websockets.asyncio.client import connect

from common.errors import MienError
from server.api.bodies import MAX_FILES, MAX_UPLOAD_BYTES
from server.api.quotas import ConcurrencyLimit, PendingConnections
from server.api.routes.events import SUBSCRIBERS_A_SESSION
from tests.server.fixtures.raw import FILE_PART, begin, dial, refusal, send_chunk
from tests.support import Mien, bearer, code_of, wait_for

RATE = 400
MEMORY_CAP_KIB = 1_500_000
TOO_LARGE = 413, "too_large"


@pytest.fixture(scope="module")
def server(enrolled_home, tmp_path_factory):
    home = shutil.copytree(enrolled_home, tmp_path_factory.mktemp("limits") / "home")
    capped = "sh", "-c", f'ulimit -d {MEMORY_CAP_KIB}; ulimit -Sn 200; exec "$@"', "sh"
    with Mien(home, MIEN_REQUESTS_PER_MINUTE=str(RATE)).serve(capped) as running:
        yield running


def spooled(server):
    """Its open files that have no name, where Linux shows them."""
    links = Path(f"/proc/{server.process.pid}/fd").iterdir()
    return [name for name in map(os.path.realpath, links) if name.endswith("(deleted)")]


def events_url(server, session):
    return f"{server.url.replace('http', 'ws')}/v1/sessions/{session['id']}/events"


def test_a_body_that_is_too_large_is_refused_before_its_end(server):
    session = server.new_session(None)
    path = f"/v1/sessions/{session['id']}"
    for request, kind, token in (
        ("POST /v1/sessions", "application/json", None),
        (f"POST {path}/whip", "application/sdp", session["caller_token"]),
        (f"PUT {path}/portrait", "image/png", None),
    ):
        assert refusal(begin(server, request, kind, 10**8, token)) == TOO_LARGE
        unannounced = begin(server, request, kind, None, token)
        send_chunk(unannounced, bytes(26 * 10**6 if kind == "image/png" else 10**5))
        assert refusal(unannounced) == TOO_LARGE

    many = begin(server)
    send_chunk(many, (FILE_PART + b"video\r\n") * (MAX_FILES + 1))
    assert refusal(many) == (400, "bad_request")

    with dial(server) as endless, suppress(ConnectionError):
        endless.sendall(b"GET /healthz HTTP/1.1\r\nHost: mien\r\nCookie: " + b"x" * 10**6)
        assert endless.recv(12) == b"HTTP/1.1 400"

    with server.subscribe(session["id"], "x" * 5000) as socket, pytest.raises(ConnectionClosed):
        socket.recv()
    assert socket.close_code == 1009


def test_a_link_cannot_take_every_place_for_uploads(server):
    link = server.http.post("/v1/enrolments", json={"name": "new"}).json()
    request = f"POST /v1/enrolments/{link['id']}/upload"
    with ExitStack() as stack:
        held = [stack.enter_context(begin(server, request, token=link["token"])) for _ in range(3)]
        [refused] = select.select(held, [], [], 60)[0]
        assert refusal(refused) == (429, "too_many_uploads")
        send_chunk(staffs := begin(server), b"--x--\r\n")
        send_chunk(staffs, b"")
        assert refusal(staffs) == (422, "no_files")


@pytest.mark.slow
def test_a_flood_stops_only_its_sender_though_all_share_an_address(server):
    flooder = server.new_session()
    other = server.new_session()

    def get(session, token=None):
        headers = bearer(token or session["caller_token"])
        return server.http.get(f"/v1/sessions/{session['id']}", headers=headers)

    for token, usual in ((None, 200), ("a guess", 401)):
        statuses = [get(flooder, token).status_code for _ in range(RATE + 1)]
        assert statuses == [usual] * RATE + [429]
        refused = get(flooder, token)
        assert code_of(refused) == "rate_limited" and 0 < int(refused.headers["Retry-After"]) <= 60
    with server.subscribe(flooder["id"], flooder["caller_token"]) as socket:
        assert json.loads(socket.recv())["error"]["code"] == "rate_limited"

    served = [get(other), get(flooder, flooder["viewer_token"])]
    served += [httpx.get(server.url + path) for path in ("/healthz", "/readyz", "/call")]
    assert [response.status_code for response in served] == [200] * 5


@pytest.mark.slow
def test_a_callers_subscribers_leave_room_for_the_agents(server):
    session = server.new_session()

    async def subscribe(role):
        socket = await connect(events_url(server, session))
        await socket.send(json.dumps({"token": session[f"{role}_token"]}))
        return asyncio.create_task(socket.recv())

    async def run():
        callers = [await subscribe("caller") for _ in range(SUBSCRIBERS_A_SESSION + 1)]
        assert "too_many_subscribers" in await next(asyncio.as_completed(callers))
        agents = [await subscribe("viewer") for _ in range(200)]
        await asyncio.to_thread(server.http.post, f"/v1/sessions/{session['id']}/cancel")
        return [json.loads(text).get("state") for text in await asyncio.gather(*callers, *agents)]

    assert asyncio.run(run()).count("cancelled") == SUBSCRIBERS_A_SESSION + 200


@pytest.mark.slow
def test_an_endless_upload_is_cut_off_within_a_cap_on_memory_and_leaves_nothing(server):
    if shutil.disk_usage(server.mien.home).free < 2 * MAX_UPLOAD_BYTES:
        pytest.skip("needs 4 GB of free disk")
    send_chunk(connection := begin(server), FILE_PART)
    for _ in range(MAX_UPLOAD_BYTES // 10**6 + 1):
        send_chunk(connection, bytes(10**6))
    assert refusal(connection) == TOO_LARGE
    wait_for(lambda: not spooled(server))
    assert not list(server.mien.home.glob("uploads/*"))


@pytest.mark.slow
def test_those_who_stall_are_disconnected(server):
    silent = dial(server)
    trickling_headers = dial(server)
    trickling_headers.sendall(b"GET /healthz HTTP/1.1\r\nCookie: ")
    stalled = begin(server, length=10**8)
    trickling = begin(server, length=10**8)
    stalled.sendall(FILE_PART + bytes(10**7))
    trickling.sendall(FILE_PART)
    refused = begin(server, length=10**8, token="a guess")
    assert wait_for(lambda: spooled(server))[0].startswith(str(server.mien.home))

    async def never_greet():
        async with connect(events_url(server, server.new_session())) as socket:
            await socket.wait_closed()
            return socket.close_code

    assert asyncio.run(never_greet()) == 4401
    still_open = {trickling_headers, refused}

    def trickle():
        time.sleep(1)
        for connection in list(still_open):
            try:
                connection.sendall(b"x")
            except ConnectionError:
                still_open.remove(connection)
        return select.select([trickling], [], [], 0)[0] or trickling.sendall(b"x")

    wait_for(trickle)
    assert not still_open and silent.recv(1) == b""
    assert refusal(trickling) == refusal(stalled) == (408, "request_timeout")
    wait_for(lambda: not spooled(server))


def test_a_full_process_takes_nobody_until_a_place_is_free():
    limit = ConcurrencyLimit(2, "too_many_subscribers", "subscribers")
    with limit.take("a", 2):
        with limit.take("b", 2), pytest.raises(MienError) as refused, limit.take("c", 2):
            pass
        with limit.take("c", 2):
            assert (refused.value.code, limit.taken) == ("server_full", 2)


def test_of_too_many_pending_connections_the_oldest_is_closed():
    async def run():
        pending = PendingConnections(size=2, seconds=60)
        gone = []
        closers = [lambda number=number: gone.append(number) for number in range(4)]
        for close in closers[:3]:
            pending.enter(close)
        pending.leave(closers[1])
        pending.enter(closers[3])
        return gone

    assert asyncio.run(run()) == [0]
