"""What an operator sees of a real call: metrics, readiness and the log."""

import asyncio
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.server.fixtures.calling import complete, connected, make_offer, post_offer
from tests.server.fixtures.scraping import scrape
from tests.support import PATIENCE_SECONDS, Mien, bearer, code_of, wait_for

ROOT = Path(__file__).parents[3]
ALERTS = ROOT / "deploy" / "alerts.yml"
PROBES = "/healthz", "/readyz", "/readyz/calls"


@pytest.fixture(scope="module")
def server(enrolled_home, tmp_path_factory):
    home = shutil.copytree(enrolled_home, tmp_path_factory.mktemp("server") / "home")
    mien = Mien(home, MIEN_MAX_CALLS="1", MIEN_LOG_FORMAT="json", MIEN_LOG_LEVEL="debug")
    with mien.serve() as running:
        yield running


@pytest.fixture(scope="module")
def call(server, owner_call):
    """A call that fills the server, and what was seen meanwhile."""
    session, second = server.new_session(reference="case 7"), server.new_session()
    offer = make_offer("audio", "video")

    async def run():
        async with connected(server, session, owner_call) as playback:
            seen = {
                "probes": probes(server),
                "metrics": scrape(server),
                "refusal": code_of(post_offer(server, second, offer)),
            }
            await playback.play()
        return seen

    seen = asyncio.run(run())
    verdict = complete(server, session)["verdict"]
    events = server.events(session["id"], session["viewer_token"])
    return {**seen, "session": session, "second": second, "verdict": verdict, "events": events}


def probes(server):
    return [server.http.get(probe, headers={"Authorization": ""}).status_code for probe in PROBES]


def total(metrics, name):
    return sum(value for series, value in metrics.items() if series.startswith(f"{name}{{"))


def test_a_full_server_turns_away_only_calls(server, call):
    assert (call["probes"], call["refusal"]) == ([200, 200, 503], "server_full")
    assert probes(server) == [200, 200, 200]


def test_metrics_follow_the_call(server, call):
    during, after = call["metrics"], scrape(server)
    assert (during["mien_calls"], during["mien_has_room"]) == (1, 0)
    assert (after["mien_calls"], after["mien_has_room"]) == (0, 1)
    kinds = [event["type"] for event in call["events"]]
    assert total(after, "mien_scores_total") == kinds.count("score") > 0
    assert total(after, "mien_hints_total") == kinds.count("hint") > 0
    assert after['mien_stage_requests_total{stage="scorer"}'] >= kinds.count("score")
    assert after['mien_stage_seconds_sum{stage="face_mesh"}'] > 0
    assert after[f'mien_sessions_ended_total{{state="completed",verdict="{call["verdict"]}"}}'] == 1
    assert after['mien_refusals_total{code="server_full"}'] == 1
    whip = "POST /v1/sessions/{session_id}/whip"
    assert after[f'mien_http_requests_total{{route="{whip}",status="201"}}'] == 1


def test_no_request_adds_a_series_of_its_own(server):
    def ask(word):
        server.http.get(f"/v1/sessions/{word}")
        server.http.get(f"/{word}")
        server.http.get(f"/static/{word}")
        server.http.request(word, "/v1/sessions")
        return scrape(server).keys()

    ask("SEARCH")
    assert ask("PURGE") == ask("LOCK")


def test_the_log_tells_of_the_call_and_of_no_person(server, call):
    server.http.get("/v1/sessions/x%0Aforged")
    text = server.log.read_text().partition("#key=")[2].partition("\n")[2]
    entries = [json.loads(line) for line in text.splitlines()]
    ours = [x for x in entries if x.get("session_id") == call["session"]["id"]]
    assert [x.get("state") for x in ours if x["level"] == "INFO"] == [
        None,
        "live",
        None,
        "completed",
    ]
    seconds = sum("window" in event for event in call["events"])
    assert sum(x["logger"] == "server.calls.worker" for x in ours) > seconds
    theirs = [x for x in entries if x.get("session_id") == call["second"]["id"]]
    assert [x["code"] for x in theirs if x["level"] == "INFO"] == ["server_full"]
    assert "genuine" not in text
    metrics = server.http.get("/metrics").text
    for word in ("owner", "case 7", "forged", server.key, call["session"]["caller_token"]):
        assert word not in text + metrics
    assert not re.search("[0-9a-f]{24}", metrics)


def test_a_monitor_reads_the_metrics_and_nothing_else(server):
    headers = bearer(server.mien.json("keys", "create", "prometheus", "--role", "monitor")["key"])
    paths = "/metrics", "/v1/me", "/v1/sessions", "/v1/profiles", "/v1/audit"
    assert [server.http.get(x, headers=headers).status_code for x in paths] == [200, *[403] * 4]


def test_alerts_and_the_manual_name_the_metrics_that_exist(server, call):
    served = set(re.findall(r"# TYPE (mien_\w+)", server.http.get("/metrics").text))
    served.add("mien_pool_up")  # only with a pool, whose tests read it
    assert set(re.findall(r"\bmien_\w+", ALERTS.read_text())) <= served
    assert set(re.findall(r"`(mien_\w+)", (ROOT / "docs" / "operations.md").read_text())) == served


def test_promtool_accepts_the_metrics_and_fires_the_alerts(server, call):
    if not shutil.which("promtool"):
        pytest.skip("needs promtool, from Prometheus")
    text = server.http.get("/metrics").text
    subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)
    cases = Path(__file__).with_name("alerts_test.yml")
    subprocess.run(["promtool", "test", "rules", cases], check=True)


@pytest.mark.slow
def test_a_draining_server_is_alive_but_not_ready(mien, owner_call):
    async def run():
        async with connected(server, server.new_session(), owner_call):
            server.process.terminate()
            await asyncio.to_thread(wait_for, lambda: probes(server) == [200, 503, 503])
            assert scrape(server)["mien_draining"] == 1

    with mien.serve() as server:
        asyncio.run(run())
        server.process.wait(PATIENCE_SECONDS)
