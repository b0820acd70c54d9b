"""How the server stops."""

import json
import signal
from contextlib import suppress

import pytest
from websockets import ConnectionClosed

from streaming.synthetic import OWNER
from tests.server.fixtures.calling import complete, make_offer, post_offer
from tests.server.fixtures.raw import FILE_PART, begin, on_call, refusal, until_scored
from tests.support import PATIENCE_SECONDS, Mien, code_of, wait_for

pytestmark = pytest.mark.slow

FOR_EVER = "7200"


@pytest.fixture
def video(clip):
    return clip(OWNER, 20, seed=3)


def start_draining(server):
    server.process.terminate()
    wait_for(lambda: server.http.get("/readyz").status_code == 503)
    assert "Retry-After" in server.http.get("/readyz").headers


def test_it_serves_its_call_and_its_upload_to_their_ends_and_takes_no_new_call(mien, video):
    with mien.serve(MIEN_DRAIN_SECONDS=FOR_EVER) as server:
        session, rest = server.new_session(), b"\r\n--x--\r\n"
        (upload := begin(server, length=len(FILE_PART + rest))).sendall(FILE_PART)
        with on_call(server, session, video):
            start_draining(server)
            late = post_offer(server, server.new_session(), make_offer("audio", "video"))
            assert (late.status_code, late.headers["Retry-After"]) == (503, "5")
            assert code_of(server.upload("late", video)) == "server_full"
            with server.subscribe(session["id"], server.key) as socket:
                until_scored(socket)
            assert complete(server, session)["state"] == "completed"
        assert server.http.get("/healthz").is_success
        upload.sendall(rest)
        assert refusal(upload) == (422, "consent_required")
        assert server.process.wait(PATIENCE_SECONDS) == 0


def test_a_call_that_outlasts_it_is_closed_and_goes_on_after_the_restart(mien, video, services):
    with mien.serve(MIEN_DRAIN_SECONDS="2") as server:
        session = server.new_session()
        with (
            server.subscribe(session["id"], server.key) as socket,
            on_call(server, session, video) as connection,
            begin(server, length=10**8),
        ):
            seen = until_scored(socket)
            server.process.terminate()
            with suppress(ConnectionClosed):
                seen.extend(map(json.loads, socket))
            assert (socket.close_code, server.process.wait(PATIENCE_SECONDS)) == (1012, 0)
            wait_for(lambda: connection.connectionState == "closed")
    assert seen == services.sessions.events(session["id"], 0)

    with (
        mien.serve() as server,
        server.subscribe(session["id"], server.key, after=seen[-1]["seq"]) as socket,
        on_call(server, session, video),
    ):
        assert until_scored(socket)[0]["seq"] == seen[-1]["seq"] + 1


@pytest.mark.parametrize("signals", [[signal.SIGINT], [signal.SIGTERM, signal.SIGTERM]])
def test_ctrl_c_or_a_second_signal_waits_for_nothing(mien, signals):
    with mien.serve(MIEN_DRAIN_SECONDS=FOR_EVER) as server, begin(server, length=10**8):
        assert post_offer(server, server.new_session(), make_offer("audio", "video")).is_success
        if signals[1:]:
            start_draining(server)
        server.process.send_signal(signals[-1])
        server.process.wait(20)  # the upload would hold it for a minute


def test_a_replica_finishes_the_enrolments_that_only_it_can(postgres, video, tmp_path):
    (home := tmp_path / "home").mkdir()
    replica = Mien(home, MIEN_DATABASE_URL=postgres.new_url(), MIEN_SECRET_KEY="k" * 32)
    with replica.serve(MIEN_DRAIN_SECONDS=FOR_EVER) as server:
        assert server.upload("owner", video).status_code == 202
        server.process.terminate()
        assert server.process.wait(PATIENCE_SECONDS) == 0
    assert replica.json("profiles")["data"][0]["status"] == "ready"


def test_an_idle_server_stops_at_once(mien):
    with mien.serve(MIEN_DRAIN_SECONDS=FOR_EVER) as server:
        session = server.new_session()
        with server.subscribe(session["id"], server.key):
            server.process.terminate()
            assert server.process.wait(PATIENCE_SECONDS) == 0
