"""Replicas on one PostgreSQL: any of them answers any request, and any of them may die."""

import asyncio
import signal
from contextlib import ExitStack
from functools import partial

import pytest
from aiortc import AudioStreamTrack

from server.reports.signing import verify
from streaming.synthetic import OWNER
from streaming.wording import NOT_CONNECTED
from tests.fixtures.ray_pool import running_pool
from tests.server.fixtures.calling import complete, make_offer, post_offer
from tests.server.fixtures.replicas import Follower, Line, frames, join, replica, until_hung_up
from tests.server.fixtures.scraping import scrape
from tests.support import bearer, code_of, wait_for

SECRET = "the secret that these replicas share"


@pytest.fixture
def start(tmp_path):
    with ExitStack() as stack:
        yield lambda *arguments, **variables: stack.enter_context(
            replica(tmp_path, *arguments, **variables)
        )


@pytest.fixture(scope="module")
def shared(enrolled_on_postgres):
    return enrolled_on_postgres()


@pytest.fixture(scope="module")
def pair(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("replicas")
    with replica(folder, shared) as first, replica(folder, shared) as second:
        yield first, second


@pytest.fixture(scope="module")
def long_clip(clip):
    """For calls that a test ends itself. It outlasts the test's steps on a slow machine too."""
    return clip(OWNER, 30, seed=3)


def post(server, session, action):
    return server.http.post(f"/v1/sessions/{session['id']}/{action}")


def wait_until_free(server, session):
    """An offer that cannot be used is refused as such only when nobody else holds the call."""
    wait_for(lambda: code_of(post_offer(server, session, "v=0")) == "bad_offer")


@pytest.mark.slow
def test_a_call_outlives_its_replica_and_ends_in_one_report(
    postgres, start, clip, long_clip, tmp_path
):
    shared = {"database_url": postgres.new_url(), "secret_key": SECRET}
    with running_pool(tmp_path / "pool", MIEN_SECRET_KEY=SECRET) as pool:
        first, second = (start(shared, MIEN_POOL_URL=pool.url) for _ in range(2))
        profile = first.upload("owner", clip(OWNER, 10, seed=8), clip(OWNER, 10, seed=9)).json()
        assert second.settled(profile["id"])["status"] == "ready"
        session = first.new_session()

        async def run(agent):
            line = await Line.to(second, session, long_clip)
            await agent.until(type="hint")
            watching, _ = await join(first, session, "whep", "viewer", "video")
            assert (await frames(watching))[0].width == 320
            await agent.until(verdict="genuine")
            second.kill()
            await asyncio.gather(line.close(), watching.close())
            before = first.http.get(f"/v1/sessions/{session['id']}").json()

            await asyncio.to_thread(wait_until_free, first, session)
            line = await Line.to(first, session, clip(OWNER, 10, seed=2))
            await line.playing
            result = await asyncio.to_thread(complete, first, session)
            await asyncio.gather(agent.until(state="completed"), line.close())
            assert result["speech_seconds"] > before["speech_seconds"] > 0
            return agent.events

        with first.subscribe(session["id"], session["viewer_token"]) as socket:
            heard = asyncio.run(run(Follower(socket)))

    assert scrape(first)['mien_stage_requests_total{stage="pool"}'] > 0
    assert heard == first.events(session["id"], session["viewer_token"])
    assert [event["seq"] for event in heard] == [*range(1, len(heard) + 1)]
    assert [event["state"] for event in heard if "state" in event] == ["live", "completed"]
    key = first.http.get("/v1/signing-key").json()["public_key"]
    report = verify(first.http.get(f"/v1/sessions/{session['id']}/report").content, key)
    assert (report["verdict"], report["reason"]) == ("genuine", None)
    [gap] = [x for x in report["timeline"]["flagged"] if NOT_CONNECTED in x["message"]]
    scored = [score["at"] for score in report["timeline"]["scores"]]
    assert scored == [event["window"]["end"] for event in heard if event["type"] == "score"]
    assert scored[0] <= gap["start"] < gap["end"] < scored[-1]


def test_a_call_is_run_from_a_replica_that_does_not_hold_it(pair, long_clip):
    holder, other = pair
    session = other.new_session()
    as_caller = bearer(session["caller_token"])

    async def run(caller):
        # The two ends of the talkback come first, at once and by different ways.
        (listening, _), (talking, talk) = await asyncio.gather(
            join(holder, session, "talkback/whep", "caller", "audio"),
            join(other, session, "talkback/whip", "agent", AudioStreamTrack()),
        )
        assert await frames(listening)
        assert code_of(post(other, session, "challenges")) == "not_publishing"

        line = await Line.to(holder, session, long_clip)
        await caller.until(type="hint")
        assert code_of(post_offer(other, session, "v=0")) == "already_publishing"
        asked = post(other, session, "challenges").json()
        assert (await caller.until(type="challenge"))["digits"] == asked["digits"]
        assert code_of(post(other, session, "challenges")) == "challenge_pending"
        watching, view = await join(other, session, "whep", "viewer", "video")
        assert await frames(watching)
        for server, location, connection in ((other, view, watching), (holder, talk, talking)):
            assert server.http.delete(location).status_code == 200
            await until_hung_up(connection)

        assert other.http.delete(line.location, headers=as_caller).status_code == 200
        await until_hung_up(line.connection)
        await caller.until(id=asked["id"], status="interrupted")
        await line.close()
        assert post(other, session, "complete").json()["state"] == "completed"
        await until_hung_up(listening)

    with other.subscribe(session["id"], session["caller_token"]) as socket:
        asyncio.run(run(Follower(socket)))


@pytest.mark.parametrize(
    ("method", "action", "last_word"),
    [
        ("POST", "/complete", {"state": "completed"}),
        ("POST", "/cancel", {"state": "cancelled"}),
        ("POST", "/tokens", {"error": "unauthorized"}),
        ("DELETE", "", {"error": "unauthorized"}),
    ],
)
def test_another_replica_ends_a_call(pair, long_clip, method, action, last_word):
    holder, other = pair
    session = other.new_session()

    async def run(agent):
        line = await Line.to(holder, session, long_clip)
        await agent.until(state="live")
        assert other.http.request(method, f"/v1/sessions/{session['id']}{action}").is_success
        await until_hung_up(line.connection)
        assert not line.playing.done()
        await asyncio.gather(agent.until(**last_word), line.close())

    with holder.subscribe(session["id"], session["viewer_token"]) as socket:
        asyncio.run(run(Follower(socket)))


def test_offers_at_the_same_moment_give_a_session_one_caller(pair):
    session, offer = pair[0].new_session(), make_offer("audio", "video")

    async def race():
        offering = partial(asyncio.to_thread, post_offer)
        return await asyncio.gather(*(offering(server, session, offer) for server in pair * 2))

    assert sorted(answer.status_code for answer in asyncio.run(race())) == [201, 409, 409, 409]
    complete(pair[0], session)


@pytest.mark.slow
@pytest.mark.parametrize("comes_back", [True, False])
def test_a_frozen_replica_loses_its_call_and_its_digits(pair, clip, long_clip, comes_back):
    frozen, other = pair
    session = other.new_session()

    async def run(agent):
        lost = await Line.to(frozen, session, long_clip)
        await agent.until(type="hint")
        asked = post(other, session, "challenges").json()
        frozen.process.send_signal(signal.SIGSTOP)
        try:
            assert code_of(post(other, session, "challenges")) == "replica_unreachable"
            if comes_back:
                await asyncio.to_thread(wait_until_free, other, session)
                line = await Line.to(other, session, clip(OWNER, 10, seed=2))
            await agent.until(id=asked["id"], status="interrupted")
        finally:
            frozen.process.send_signal(signal.SIGCONT)
        await until_hung_up(lost.connection)
        await lost.close()
        if comes_back:
            await line.playing
            await line.close()
        complete(frozen, session)
        await agent.until(state="completed")
        ends = [event["window"]["end"] for event in agent.events if "window" in event]
        assert ends == sorted(set(ends))
        statuses = [x["status"] for x in agent.events if x.get("id") == asked["id"]]
        assert statuses == ["pending", "interrupted"]

    with other.subscribe(session["id"], session["viewer_token"]) as socket:
        asyncio.run(run(Follower(socket)))


@pytest.mark.slow
def test_a_call_on_a_frozen_replica_can_be_completed(pair, long_clip):
    frozen, other = pair
    session = other.new_session()

    async def run(agent):
        line = await Line.to(frozen, session, long_clip)
        await agent.until(type="hint")
        frozen.process.send_signal(signal.SIGSTOP)
        try:
            result = await asyncio.to_thread(complete, other, session)
        finally:
            frozen.process.send_signal(signal.SIGCONT)
        assert (result["state"], result["verdict"]) == ("completed", "inconclusive")
        await asyncio.gather(agent.until(state="completed"), until_hung_up(line.connection))
        await line.close()
        assert agent.events == frozen.events(session["id"], session["viewer_token"])

    with other.subscribe(session["id"], session["viewer_token"]) as socket:
        asyncio.run(run(Follower(socket)))


@pytest.mark.slow
def test_replicas_go_on_after_postgresql_crashes(pair, postgres, clip, long_clip):
    holder, other = pair
    session = other.new_session()
    path = f"/v1/sessions/{session['id']}"

    async def run(agent):
        line = await Line.to(holder, session, long_clip)
        await agent.until(type="score")
        postgres.stop()
        try:
            assert code_of(other.http.get(path)) == "database_unavailable"
            await until_hung_up(line.connection)  # nothing is judged that cannot be stored
        finally:
            postgres.start()
        await line.close()
        await asyncio.to_thread(wait_until_free, holder, session)
        line = await Line.to(holder, session, clip(OWNER, 10, seed=2))
        after = len(agent.events)
        with other.subscribe(session["id"], session["viewer_token"], after) as socket:
            agent.socket = socket
            await asyncio.sleep(1)
            watching, _ = await join(other, session, "whep", "viewer", "video")
            assert await frames(watching)
            await line.playing
            assert complete(other, session)["verdict"] == "genuine"
            await asyncio.gather(agent.until(state="completed"), line.close(), watching.close())
        assert agent.events == holder.events(session["id"], session["viewer_token"])

    with other.subscribe(session["id"], session["viewer_token"]) as socket:
        asyncio.run(run(Follower(socket)))


@pytest.mark.slow
def test_one_replica_maintains_the_database_and_another_takes_over(postgres, start):
    url = postgres.new_url()
    shared = {"database_url": url, "secret_key": SECRET, "keep_sessions_days": "1e-6"}
    leader = partial(postgres.sql, "SELECT replica FROM leases WHERE name = 'maintenance'", url)
    first = start(shared)
    first_leader = wait_for(leader)
    second = start(shared)

    def wait_until_forgotten():
        session_id = second.new_session(None, expires_in=1)["id"]
        wait_for(lambda: second.http.get(f"/v1/sessions/{session_id}").status_code == 404)

    wait_until_forgotten()
    assert leader() == first_leader
    first.kill()
    wait_until_forgotten()
    assert leader() not in ([], first_leader)
