"""A meeting of two by each way in: a call, an upload and the command."""

import asyncio
import json

import pytest
from sqlalchemy import select

from server.services import Services
from server.settings import load_settings
from server.tables import Trace
from streaming.events import Box
from streaming.synthetic import OWNER, STRANGER
from tests.fixtures.meetings import Participant, Turn, gallery, point_at, shown_at, write_meeting
from tests.server.fixtures.calling import complete, connected, play
from tests.support import PATIENCE_SECONDS, bearer, code_of, wait_for

SIZE = (640, 240)
OTHERS_SECONDS = 3


@pytest.fixture(scope="module")
def turns():
    owner = Participant.drawn(OWNER, 7)
    other = Participant.drawn(STRANGER, 5)
    tiles = gallery([other, owner], SIZE)
    return [Turn(OTHERS_SECONDS, other, tiles, SIZE), Turn(7, owner, tiles, SIZE)]


@pytest.fixture(scope="module")
def video(turns, tmp_path_factory):
    return write_meeting(tmp_path_factory.mktemp("meeting") / "meeting.mp4", turns)


def choose(server, session, turn, role="agent"):
    """Clicks on whoever speaks in that turn."""
    return server.http.put(
        f"/v1/sessions/{session['id']}/face",
        json=point_at(turn.speaker, turn).model_dump(),
        headers=bearer(session[f"{role}_token"]),
    )


def stored_steps(server, session):
    return [x for x in server.events(session["id"], server.key) if "faces" in x]


def test_a_call_follows_the_owner_and_stores_nothing_of_the_other(server, turns, video):
    server.forget_calls()
    session = server.new_session(meeting=True)
    with server.subscribe(session["id"], session["agent_token"]) as socket:
        play(server, session, video)
        assert complete(server, session)["verdict"] == "genuine"
        live = [x["faces"] for x in map(json.loads, socket) if "faces" in x]
    assert shown_at(Box(**live[-2]["followed"]), turns[1]) is turns[1].speaker
    assert [shown_at(Box(**x), turns[0]) for x in live[-2]["others"]] == [turns[0].speaker]

    steps = stored_steps(server, session)
    assert not any(step["faces"]["others"] for step in steps)
    scores = [step for step in steps if step["type"] == "score"]
    assert scores[0]["window"]["end"] > OTHERS_SECONDS
    services = Services(load_settings(home=server.mien.home))
    with services.database() as db:
        traces = db.scalars(select(Trace).filter_by(session_id=session["id"])).all()
    services.close()
    assert {trace.seq for trace in traces} == {step["seq"] for step in scores}
    assert not any(trace.features for trace in traces)


def test_an_upload_checks_the_face_that_was_chosen(server, turns, video):
    assert code_of(choose(server, server.new_session(), turns[0])) == "not_a_meeting"
    session = server.new_session(meeting=True)
    assert choose(server, session, turns[0], "caller").status_code == 403
    assert choose(server, session, turns[0]).status_code == 204
    path = f"/v1/sessions/{session['id']}"
    files = {"files": (video.name, video.read_bytes())}
    server.http.put(f"{path}/recording", data={"consent": "true"}, files=files).raise_for_status()

    def is_scored():
        server.hurry_enrolments()
        return server.http.get(path).json()["recording"]["status"] != "processing"

    wait_for(is_scored)
    assert server.http.get(path).json()["verdict"] != "genuine"
    for faces in (step["faces"] for step in stored_steps(server, session)):
        assert shown_at(Box(**faces["followed"]), turns[0]) is turns[0].speaker
        assert (faces["chosen_by"], faces["others"]) == ("agent", [])


def test_verify_finds_the_person(mien, video):
    assert mien.json("verify", "owner", video, "--meeting")["verdict"] == "genuine"
    for options in (["--face", "0.2,0.5"], ["--meeting", "--face", "120,80"]):
        assert "--face" in mien.run("verify", "owner", video, *options, expect=2).stderr


@pytest.mark.slow
def test_a_reconnection_does_not_undo_a_click_during_the_call(server, turns, video):
    server.forget_calls()
    session = server.new_session(meeting=True)

    def click_once_live():
        with server.subscribe(session["id"], session["agent_token"]) as socket:
            while "faces" not in json.loads(socket.recv(PATIENCE_SECONDS)):
                pass
        choose(server, session, turns[0]).raise_for_status()

    async def call():
        async with connected(server, session, video) as playback:
            await asyncio.gather(playback.play(), asyncio.to_thread(click_once_live))

    asyncio.run(call())
    play(server, session, video)
    assert complete(server, session)["verdict"] != "genuine"
    steps = stored_steps(server, session)
    clicked = [step["faces"] for step in steps if step["faces"]["chosen_by"] == "agent"]
    assert shown_at(Box(**clicked[-2]["followed"]), turns[0]) is turns[0].speaker
    assert (steps[-2]["code"], steps[-2]["faces"]["followed"]) == ("choose_face", None)
