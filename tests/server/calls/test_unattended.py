"""A check with no agent, by a bot that answers as a caller would."""

import json
from itertools import chain, repeat, takewhile

import pytest
from websockets import ConnectionClosed

from server.calls.challenger import Challenger
from server.languages.catalogues import Languages
from server.sessions.consent import SENTENCES
from streaming.synthetic import OWNER
from tests.server.fixtures import bot
from tests.support import bearer, code_of, refused_with, wait_for


def test_a_newcomer_is_checked_and_enrolled_and_their_video_is_known_after(server, clip, movement):
    server.http.delete(f"/v1/profiles/{server.profile('owner')['id']}")  # so that they are new
    options = {"liveness": "challenge", "unattended": True, "evidence": "stills"}
    session = server.new_session(None, enrol_as="Neu", reference="7", **options)
    path = f"/v1/sessions/{session['id']}"
    caller = {"headers": bearer(session["caller_token"]), "params": {"language": "de-AT"}}
    shown = server.http.get(path, **caller).json()
    assert shown["challenge_kinds"] == ["movements", "digits"]
    assert Languages(None, None).words("de")[SENTENCES["enrolment"]] in shown["consent_statement"]
    server.http.post(f"{path}/consent", **caller).raise_for_status()
    talk = bot.recorded(clip(OWNER, 16, seed=5))
    moves = {
        x: bot.recorded(movement(x)) for x in ("rest", "left", "right", "up", "down", "closer")
    }

    def challenges():
        events = server.http.get(f"{path}/events", params={"limit": 200}).json()["data"]
        return [event for event in events if event["type"] == "challenge"]

    def answer():
        yield from takewhile(lambda _: not challenges(), repeat(moves["rest"], 100))
        yield from map(moves.get, ["rest", *challenges()[0]["movements"]])
        yield from takewhile(lambda _: len(challenges()) < 3, repeat(moves["rest"], 100))

    with bot.ready(server, session) as socket, pytest.raises(ConnectionClosed):
        bot.send_in_time(socket, bot.in_turn(chain([talk], answer())))
    profile = server.settled(wait_for(lambda: server.http.get(path).json()["enrolled_as"]))
    assert (profile["status"], profile["reference"], profile["duplicates"]) == ("ready", "7", [])
    report = server.http.get(f"{path}/report").json()["report"]
    assert [x["status"] for x in report["challenges"]] == ["passed"]
    assert report["consent"]["statement"] == shown["consent_statement"]
    assert profile["consent"]["statement"] == shown["consent_statement"]
    assert {"face", "challenge"} <= {file["kind"] for file in report["evidence_files"]}
    assert "verdict" not in json.dumps(
        server.http.get(f"{path}/events", **caller | {"params": {}}).json()
    )

    again = server.new_session(None, enrol_as="Anders", consent_attested=True, **options)
    path = f"/v1/sessions/{again['id']}"
    with bot.ready(server, again) as socket:
        is_open = lambda _: server.http.get(path).json()["verdict"] != "suspect"  # noqa: E731
        seconds = ([x for x in talk if at <= x[0] < at + 1] for at in range(16))
        bot.send_in_time(socket, chain.from_iterable(takewhile(is_open, seconds)))
    wait_for(lambda: not is_open(None))
    server.http.post(f"{path}/unattended/give-up", headers=bearer(again["caller_token"]))
    ended = server.http.get(path).json()
    assert (ended["reason"]["code"], ended["enrolled_as"]) == ("replay", None)
    assert ended["duplicates"] == [
        {"kind": "same_face", "id": profile["id"]},
        {"kind": "same_video", "id": session["id"]},
    ]


def test_what_cannot_be_unattended_is_refused(server):
    for wrong in (
        {"unattended": True, "liveness": "attested"},
        {"unattended": True, "meeting": True},
        {"enrol_as": "x"},
        {"unattended": True, "profile_id": "prof_1", "ask_for_id": True},
        {"unattended": True, "enrol_as": "x", "keep_measurements": False},
        {"return_url": "javascript:alert(1)"},
        {"language": "<b>"},
    ):
        assert code_of(server.http.post("/v1/sessions", json=wrong)) == "invalid_request", wrong
    attended = server.new_session(None)
    assert attended["challenge_kinds"] == ["digits"]
    for action in ("give-up", "other-challenge"):
        path = f"/v1/sessions/{attended['id']}/unattended/{action}"
        response = server.http.post(path, headers=bearer(attended["caller_token"]))
        assert code_of(response) == "not_unattended"


def test_no_page_may_be_framed_unless_an_origin_is_allowed(server):
    for page in ("/", "/call", "/watch"):
        policies = server.http.get(page).headers.get_list("Content-Security-Policy")
        assert "frame-ancestors 'none'" in policies


def test_a_caller_who_cannot_do_one_kind_gets_the_other():
    log = []
    challenger = Challenger(log.append)
    challenger.kinds = ("digits", "movements")

    def miss():
        challenger.settle(log[-1].model_copy(update={"status": "unanswered"}))

    challenger.ask()
    replaced = log[0]
    challenger.ask_the_other()
    challenger.settle(replaced.model_copy(update={"status": "passed"}))
    for _ in range(3):
        miss()
    asked = [(x.kind, x.attempt) for x in log if x.status == "pending"]
    assert asked == [("digits", 1), ("movements", 1), ("movements", 2), ("digits", 3)]
    assert not challenger.is_done
    with refused_with("no_other_challenge"):
        challenger.ask_the_other()
