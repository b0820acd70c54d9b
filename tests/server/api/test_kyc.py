"""Whole flows over HTTP and WebRTC, with every check on."""

import asyncio
import json
import shutil

import pytest
from aiortc import AudioStreamTrack

from streaming.synthetic import OWNER, STRANGER
from tests.server.fixtures import replicas
from tests.server.fixtures.calling import complete, connected, make_offer, play, post_offer
from tests.server.fixtures.replicas import Follower, frames
from tests.support import Mien, bearer, code_of

INTEGRATOR = "https://calls.example"


@pytest.fixture(scope="module")
def server(enrolled_home, tmp_path_factory):
    home = shutil.copytree(enrolled_home, tmp_path_factory.mktemp("kyc") / "home")
    with Mien(home, MIEN_ALLOWED_ORIGINS=f"{INTEGRATOR}/").serve() as running:
        yield running


def test_the_enrolment_video_as_a_camera_is_a_replay(server, clip):
    call = "call", "owner", clip(OWNER, 10, seed=8), "--url", server.url, "--json"
    events = [json.loads(line) for line in server.mien.run(*call, expect=1).stdout.splitlines()]
    checks = [event["checks"] for event in events if event["type"] == "score"][-1]
    assert (checks["replay"], checks["talking_identity"]) == ("fail", "pass")


@pytest.mark.slow
def test_a_first_contact_becomes_a_profile_that_takes_only_its_own_clips(server, clip):
    session = server.new_session(None)
    path = f"/v1/sessions/{session['id']}"
    caller = bearer(session["caller_token"])
    assert code_of(post_offer(server, session, make_offer("audio", "video"))) == "consent_required"
    assert (
        "for a day"
        in server.http.post(f"{path}/consent", headers=caller).json()["consent_statement"]
    )
    play(server, session, clip(STRANGER, 16, seed=5))
    ended = complete(server, session)
    assert (ended["verdict"], ended["reason"]["code"]) == ("inconclusive", "first_contact")
    assert (ended["checks"]["lip_sync"], ended["checks"]["face_shape"]) == ("pass", "not_run")
    assert "genuine" not in {x.get("verdict") for x in server.events(session["id"], server.key)}

    assert code_of(server.http.post(f"{path}/profile", json={"name": "new"})) == "consent_required"
    wanted = {"name": "new", "consent": True}
    profile = server.settled(server.http.post(f"{path}/profile", json=wanted).json()["id"])
    assert (profile["status"], profile["enrolments"][0]["method"]) == ("ready", "first_contact")
    assert code_of(server.http.post(f"{path}/profile", json=wanted)) == "cannot_enrol"

    def add(video):
        response = server.upload("", video, to=f"/v1/profiles/{profile['id']}/clips")
        assert (response.json()["status"], response.json()["adding_clips"]) == ("ready", True)
        return server.settled(profile["id"])

    refused = add(clip(OWNER, 7))
    assert refused["error"]["code"] == "different_people"
    assert {**refused, "error": None} == profile
    grown = add(clip(STRANGER, 7))
    assert grown["speech_seconds"] > profile["speech_seconds"] + 4
    assert (grown["error"], len(grown["enrolments"])) == (None, 2)


def test_a_link_allows_another_try_after_a_failure_but_one_upload_at_a_time(server, clip):
    link = server.http.post("/v1/enrolments", json={"name": "invited"}).json()
    path = f"/v1/enrolments/{link['id']}"

    def upload(**options):
        return server.upload("", clip(faces=0), to=f"{path}/upload", token=link["token"], **options)

    assert code_of(upload(consent="no")) == "consent_required"
    for _ in range(2):
        profile_id = upload().json()["profile_id"]
        assert code_of(upload()) == "link_used"
        server.settled(profile_id)
        seen = server.http.get(path, headers=bearer(link["token"])).json()
        assert (seen["status"], seen["error"]["code"]) == ("failed", "no_face")
    assert len(server.http.get("/v1/profiles?name=invited").json()["data"]) == 1


def test_a_repeated_request_gives_the_same_session_and_lists_find_it(server):
    wanted = {"reference": "=1+1 <b>", "metadata": {"branch": "Zürich"}}
    first, second = (
        server.http.post("/v1/sessions", json=wanted, headers={"Idempotency-Key": "k"}).json()
        for _ in range(2)
    )
    for token in (first["caller_token"], second["caller_token"]):
        seen = server.http.get(f"/v1/sessions/{first['id']}", headers=bearer(token)).json()
        assert (seen["id"], "metadata" in seen) == (second["id"], False)

    def listed(**only):
        found = server.http.get("/v1/sessions", params={"reference": wanted["reference"], **only})
        return [session["metadata"] for session in found.json()["data"]]

    assert (
        listed()
        == listed(state="created", created_after=first["created_at"])
        == [wanted["metadata"]]
    )
    assert code_of(server.http.get("/v1/sessions?status=live")) == "invalid_request"
    assert listed(state="live") == listed(created_before=first["created_at"]) == []


def test_another_origin_needs_to_be_listed_and_to_attest_consent(server):
    def allowed(origin):
        asking = {"Origin": origin, "Access-Control-Request-Method": "POST"}
        return server.http.options("/v1/sessions", headers=asking).is_success

    assert (allowed(INTEGRATOR), allowed("https://other.example")) == (True, False)
    offer = make_offer("audio", "video")
    plain = server.new_session()
    attested = server.new_session(consent_attested=True)
    assert code_of(post_offer(server, plain, offer, Origin=INTEGRATOR)) == "consent_required"
    assert post_offer(server, attested, offer, Origin=INTEGRATOR).status_code == 201
    complete(server, attested)


@pytest.mark.parametrize("codec", ["video/VP8", "video/H264"])
def test_an_agent_who_comes_late_sees_the_caller_and_is_heard(server, clip, codec):
    session = server.new_session(None, consent_attested=True)
    too_early = post_offer(server, session, make_offer("video"), route="whep", role="viewer")
    assert code_of(too_early) == "not_publishing"

    async def join(*arguments):
        return (await replicas.join(server, session, *arguments))[0]

    video = clip(OWNER, 30, seed=3)  # it outlasts these steps on a slow machine too

    async def run():
        listening = await join("talkback/whep", "caller", "audio")
        async with connected(server, session, video, codec) as playback:
            playing = asyncio.create_task(playback.play())
            with server.subscribe(session["id"], server.key) as socket:
                await Follower(socket).until(type="hint")
            watching = await join("whep", "viewer", "video", "audio")
            pictures = await frames(watching)
            assert pictures[0].width == 320
            assert (pictures[0].to_ndarray() != pictures[-1].to_ndarray()).any()
            assert await frames(watching, track=1)
            talking = await join("talkback/whip", "agent", AudioStreamTrack())
            assert await frames(listening)
            playing.cancel()
        await asyncio.gather(listening.close(), watching.close(), talking.close())

    asyncio.run(run())
    extra = post_offer(
        server, session, make_offer("audio", "audio"), route="talkback/whip", role="agent"
    )
    assert code_of(extra) == "bad_offer"
