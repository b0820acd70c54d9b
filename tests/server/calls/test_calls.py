"""Calls over real peer connections."""

import asyncio
import json
import re
import socket

import pytest

from streaming.synthetic import OWNER, STRANGER
from tests.server.fixtures.calling import complete, connected, make_offer, play, post_offer
from tests.support import PATIENCE_SECONDS, bearer, code_of


@pytest.fixture(autouse=True)
def no_earlier_calls(server):
    server.forget_calls()


def test_a_call_scores_as_its_file_does(server, owner_call):
    done = server.mien.run("call", "owner", owner_call, "--url", server.url, "--json", expect=0)
    events = [json.loads(line) for line in done.stdout.splitlines()]
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    assert (events[0]["state"], events[-1]["state"]) == ("live", "completed")
    live = {event["window"]["end"]: event["score"] for event in events if event["type"] == "score"}
    windows = server.mien.json("verify", "owner", owner_call)["windows"]
    for window in windows[1:-1]:
        assert live[window["window"]["end"]] == pytest.approx(window["score"], abs=0.1)


def test_reconnecting_clears_no_suspicion_and_the_caller_sees_none(server, clip):
    session = server.new_session()
    play(server, session, clip(STRANGER, 12))  # its drawn mouth often passes for a covered one
    play(server, session, clip(OWNER, 7, seed=2))
    assert complete(server, session)["verdict"] == "suspect"

    events = server.events(session["id"], session["viewer_token"])
    ends = [event["window"]["end"] for event in events if "window" in event]
    assert ends == sorted(set(ends))
    assert events[-2]["score"] > 0.5
    assert events[-2]["verdict"] == "suspect"
    assert server.events(session["id"], server.key, after=5) == events[5:]

    callers = server.events(session["id"], session["caller_token"])
    assert {event["type"] for event in callers} == {"state", "hint"}
    assert not any({"verdict", "owner_in_view"} & set(event) for event in callers)
    view = server.http.get(f"/v1/sessions/{session['id']}", headers=bearer(session["caller_token"]))
    assert set(view.json()) == {
        "id",
        "state",
        "created_at",
        "expires_at",
        "server_time",
        "consent_statement",
        "liveness",
        "meeting",
        "evidence",
        "language",
        "challenge_kinds",
        "unattended",
        "return_url",
        "ask_for_id",
        "has_portrait",
    }


def test_a_caller_who_vanishes_is_no_longer_genuine(server, owner_call):
    session = server.new_session(show_score_to_caller=True)

    def until_lost():
        with server.subscribe(session["id"], session["caller_token"]) as events:
            verdicts = []
            while (event := json.loads(events.recv(PATIENCE_SECONDS))).get("code") != "no_media":
                verdicts.append(event["verdict"])
            return verdicts, event["verdict"]

    async def run():
        async with connected(server, session, owner_call) as playback:
            await playback.play()
            return await asyncio.to_thread(until_lost)

    before, after = asyncio.run(run())
    assert ("genuine" in before, after) == (True, "inconclusive")


def test_one_publisher_at_a_time_and_none_after_the_end(server):
    session, offer = server.new_session(), make_offer("audio", "video")
    answer = post_offer(server, session, offer)
    assert (answer.status_code, answer.headers["Content-Type"]) == (201, "application/sdp")
    assert "x-google-start-bitrate" in answer.text
    assert post_offer(server, session, offer).json()["error"]["code"] == "already_publishing"
    assert complete(server, session)["verdict"] == "inconclusive"
    assert post_offer(server, session, offer).json()["error"]["code"] == "session_ended"


def test_a_bad_offer_names_its_fault_and_spoils_nothing(server):
    session, good = server.new_session(), make_offer("audio", "video")
    offers = (
        b"\xff\x00 hello",
        "v=0\r\nm=video",
        make_offer("video"),
        make_offer("audio", "video", direction="recvonly"),
        re.sub("a=ice-.*\n", "", good),
        re.sub("a=fingerprint.*\n", "", good),
        re.sub("VP8|H264", "AV9", good),
    )
    responses = [post_offer(server, session, offer) for offer in offers]
    assert {(x.status_code, code_of(x)) for x in responses} == {(400, "bad_offer")}
    assert len({x.json()["error"]["message"] for x in responses}) >= 5
    assert post_offer(server, session, good, "application/json").status_code == 415
    assert post_offer(server, session, iter([b"a" * 40_000] * 2)).status_code == 413
    assert post_offer(server, session, good).status_code == 201


def test_an_offers_candidates_are_never_contacted(server):
    offer = make_offer("audio", "video")
    address = re.search(r"a=candidate:\S+ 1 udp \d+ ([\d.]+) ", offer)[1]
    with socket.socket(type=socket.SOCK_DGRAM) as bystander:
        bystander.bind((address, 0))
        bystander.settimeout(1)
        line = f"a=candidate:1 1 udp 2130706431 {address} {bystander.getsockname()[1]} typ host\r"
        answer = post_offer(server, server.new_session(), re.sub("a=candidate:.*", line, offer))
        assert answer.status_code == 201
        with pytest.raises(TimeoutError):
            bystander.recv(100)


def test_errors_have_one_shape(server):
    responses = {
        "profile_not_found": server.http.post("/v1/sessions", json={"profile_id": "prof_none"}),
        "invalid_request": server.http.post("/v1/sessions", content="{"),
        "session_not_found": server.http.post("/v1/sessions/sess_none/complete"),
        "not_found": server.http.get("/v1/nothing"),
    }
    assert [response.json()["error"]["code"] for response in responses.values()] == list(responses)
    assert [server.http.get(probe).status_code for probe in ("/healthz", "/readyz")] == [200, 200]


def test_a_full_server_refuses_a_call_until_one_ends(mien):
    mien.environment["MIEN_MAX_CALLS"] = "1"
    with mien.serve() as server:
        first, second, offer = (
            server.new_session(),
            server.new_session(),
            make_offer("audio", "video"),
        )
        assert post_offer(server, first, offer).status_code == 201
        refusal = post_offer(server, second, offer)
        assert (refusal.status_code, refusal.json()["error"]["code"]) == (503, "server_full")
        assert int(refusal.headers["Retry-After"]) > 0
        complete(server, first)
        assert post_offer(server, second, offer).status_code == 201
