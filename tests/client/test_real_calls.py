"""The real pages, in Chromium, against the real server."""

import base64
import hashlib
import io
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import av
import pytest
from playwright.sync_api import expect
from standardwebhooks import Webhook

from detector.checks.catalogue import CHECK_NAMES
from streaming.synthetic import STRANGER
from tests.client.fixtures.camera import film, new_page
from tests.client.fixtures.script import NAME, PAGE_PATIENCE_MS, expect_outcome
from tests.support import PATIENCE_SECONDS, Mien, wait_for

EXAMPLE = Path(__file__).parents[2] / "docs/example/app.py"
ROOM = Path(__file__).with_name("fixtures") / "room.js"
SECRET = "whsec_" + base64.b64encode(b"a secret for the tests' webhooks").decode()

PICTURE = """(video) => {
  if (!video.videoWidth) return null;
  const context = new OffscreenCanvas(32, 32).getContext("2d");
  context.drawImage(video, 0, 0, 32, 32);
  return context.getImageData(0, 0, 32, 32).data.join();
}"""
LOUDNESS = """(audio) => {
  if (!audio.srcObject || audio.paused) return 0;
  if (!window.ear) {
    window.ear = new AnalyserNode(new AudioContext());
    ear.context.createMediaStreamSource(audio.srcObject).connect(ear);
  }
  const samples = new Float32Array(ear.fftSize);
  ear.getFloatTimeDomainData(samples);
  return Math.max(...samples);
}"""


@pytest.fixture(scope="module")
def webhooks():
    """A receiver. It keeps the messages whose signature is good."""

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            receiver.messages.append(Webhook(SECRET).verify(body, dict(self.headers)))
            self.send_response(204)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as receiver:
        receiver.messages = []
        threading.Thread(target=receiver.serve_forever).start()
        yield receiver
        receiver.shutdown()


@pytest.fixture(scope="module")
def example_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture(scope="module")
def server(models, tmp_path_factory, webhooks, example_port):
    home = tmp_path_factory.mktemp("server") / "home"
    home.mkdir()
    mien = Mien(
        home,
        MIEN_CHECKS_OFF="replay",  # The camera loops its file.
        MIEN_ALLOWED_ORIGINS=f"http://127.0.0.1:{example_port}",
        MIEN_WEBHOOK_URL=f"http://127.0.0.1:{webhooks.server_port}/",
        MIEN_WEBHOOK_SECRET=SECRET,
    )
    with mien.serve() as running:
        yield running


@pytest.fixture(autouse=True)
def patience():
    """Scores may come late."""
    expect.set_options(timeout=PATIENCE_SECONDS * 1000)
    yield
    expect.set_options(timeout=PAGE_PATIENCE_MS)


@pytest.fixture
def example(server, corpus, example_port):
    """The example app, for the person whom the whole check enrols, if it has run."""
    found = server.http.get("/v1/profiles", params={"name": NAME, "status": "ready"}).json()["data"]
    profile = found[0] if found else server.upload(NAME, corpus / "dev/d01/enrol/1.mp4").json()
    server.settled(profile["id"])
    with subprocess.Popen(
        [sys.executable, EXAMPLE, profile["id"], str(example_port)],
        env={**os.environ, "MIEN_URL": server.url, "MIEN_API_KEY": server.key},
        stdout=subprocess.PIPE,
        text=True,
    ) as app:
        yield app.stdout.readline().split()[-1]
        app.terminate()


def click(page, *labels):
    for label in labels:
        named = partial(page.get_by_role, name=label, exact=True)
        named("button").or_(named("link")).click()


def wait_for_enrolment(server, name):
    def listed():
        return server.http.get("/v1/profiles", params={"name": name}).json()["data"]

    profile = server.settled(wait_for(listed)[0]["id"])
    assert profile["status"] == "ready", profile["error"]


def wait_for_moving_video(page, selector="mien-overlay video"):
    pictures = set()
    video = page.locator(selector)
    wait_for(lambda: pictures.add(video.evaluate(PICTURE)) or len(pictures - {None}) >= 5)


def test_a_whole_check_from_the_enrolment_link_to_the_report_and_the_webhook(
    server, browser, corpus, webhooks, tmp_path
):
    printed = server.mien.run("keys", "create", "desk-3", "--role", "agent", expect=0).stdout
    key = printed.split("/#key=")[1].split()[0]
    with new_page(browser) as agent, new_page(browser) as caller:
        film(caller, corpus / "dev/d01/genuine/other-session-1.mp4")
        agent.goto(f"{server.url}/#key={key}")
        click(agent, "Profiles", "Make an enrolment link")
        agent.get_by_label("Name", exact=True).fill(NAME)
        click(agent, "Make link")

        caller.goto(agent.get_by_label("Enrolment link").input_value())
        click(caller, "Agree and continue")
        caller.set_input_files("#videos", corpus / "dev/d01/enrol/1.mp4")
        click(caller, "Send")
        wait_for_enrolment(server, NAME)
        expect_outcome(caller, "enrolled")

        click(agent, "Open the profile")
        expect(agent.locator("h1")).to_have_text(NAME)
        click(agent, "New session")
        agent.get_by_label("Reference").fill("case-4711")
        agent.get_by_label("I attest it").check()
        agent.get_by_label("Keep for review").select_option("recording")
        click(agent, "Create session")

        caller.goto(agent.get_by_label("Caller's link").input_value())
        expect(caller.locator(".statement")).to_contain_text("records the video and sound")
        click(caller, "Agree and continue", "Join the call", "Mute")
        expect(caller.locator("#hint")).to_contain_text("microphone")
        wait_for_moving_video(agent)
        click(caller, "Leave the call")
        wait_for(lambda: agent.locator("mien-overlay video").evaluate(PICTURE) is None)
        click(caller, "Join again", "Join the call")
        wait_for_moving_video(agent)

        assert caller.locator("audio").evaluate(LOUDNESS) < 0.001
        click(agent, "Turn microphone on")
        wait_for(lambda: caller.locator("audio").evaluate(LOUDNESS) > 0.02)
        click(agent, "Turn camera on")
        expect(caller.get_by_label("The agent")).to_be_visible()
        wait_for_moving_video(caller, "video.agent")
        click(agent, "Turn camera off")
        expect(caller.get_by_label("The agent")).to_be_hidden()

        expect(agent.get_by_text("Enough speech")).to_be_visible()
        expect(agent.locator("mien-overlay")).to_have_attribute("verdict", "genuine")
        assert caller.locator("mien-overlay").get_attribute("verdict") is None
        assert caller.evaluate("scores") == []
        click(agent, "End the call", "End and review")
        expect_outcome(caller, "completed")

        expect(agent.locator("#result h2")).to_have_text("Genuine")
        expect(agent.locator(".checks li")).to_have_count(len(CHECK_NAMES))
        expect(agent.locator("dd", has_text="desk-3")).to_be_visible()
        wait_for(lambda: agent.locator(".faces img").last.evaluate("(x) => x.naturalWidth"))
        agent.locator("#timeline").click()
        wait_for_moving_video(agent, ".players video:first-child")
        agent.get_by_label("Approve").check()
        agent.get_by_label("Note").fill(NAME)
        click(agent, "Record decision")
        expect(agent.locator("#decision")).to_contain_text(NAME)
        assert agent.locator("b").count() == 0
        with agent.expect_download() as download:
            click(agent, "Download signed report")
        file = shutil.copy(download.value.path(), tmp_path / "report.json")

    assert "genuine" in server.mien.run("report", "verify", file, expect=0).stdout.lower()
    report = json.loads(file.read_text())["report"]
    assert (report["profile"]["name"], report["decision"]["outcome"]) == (NAME, "approve")
    assert report["consent"]["via"] == "caller"
    assert not report["evidence_lost"]
    path = f"/v1/sessions/{report['session']['id']}"
    tracks = []
    for kept in report["evidence_files"]:
        content = server.http.get(f"{path}/evidence/{kept['id']}").content
        assert hashlib.sha256(content).hexdigest() == kept["sha256"]
        with av.open(io.BytesIO(content)) as media:
            decoded = {x.stream.type for x in media.demux() if x.decode()}
        tracks.append((kept["kind"], *sorted(decoded)))
    assert tracks.count(("caller_recording", "audio", "video")) == 2
    assert {("agent_recording", "audio", "video"), ("face", "video")} <= set(tracks)
    server.http.delete(path)
    assert not list(server.mien.home.glob("evidence/*"))
    [ended] = wait_for(
        lambda: [
            message["data"]
            for message in webhooks.messages
            if message["type"] == "session.completed"
            and message["data"]["id"] == report["session"]["id"]
        ]
    )
    assert (ended["reference"], ended["verdict"]) == ("case-4711", "genuine")


def test_an_impostor_is_caught_in_the_example_app_on_another_origin(
    server, browser, corpus, example
):
    with new_page(browser) as page, new_page(browser) as viewer:
        film(page, corpus / "dev/d04/genuine/same-session-1.mp4")
        page.goto(example)
        page.get_by_label("The caller agrees").check()
        click(page, "Start")
        overlay = page.locator("mien-overlay")
        expect(overlay).to_have_attribute("verdict", "suspect")
        expect(overlay.locator("#verdict")).to_have_text("Suspect")

        viewer.goto(page.locator("a").get_attribute("href"))
        wait_for_moving_video(viewer)
        click(viewer, "Ask for digits")
        expect(overlay).to_have_attribute("challenge", "pending")
        click(viewer, "End the call", "End and review")
        expect(viewer.locator("#result h2")).to_have_text("Suspect")
        expect(viewer.locator(".band[data-kind=failed]").first).to_be_visible()

        expect(overlay).to_have_attribute("state", "completed")
        events = server.events(overlay.get_attribute("session"), server.key)
        assert page.evaluate("scores") == [event for event in events if event["type"] == "score"]
        states = "({ srcObject }) => srcObject.getTracks().map((track) => track.readyState)"
        assert page.locator("video").evaluate(states) == ["live", "live"]


@pytest.mark.slow
def test_a_caller_without_udp_is_scored_alike_through_the_socket(server, browser, corpus, example):
    video = corpus / "dev/d01/genuine/other-session-1.mp4"

    def without_candidates(route):
        answer = route.fetch()
        route.fulfill(response=answer, body=re.sub(r"a=candidate:.*\n", "", answer.text()))

    with new_page(browser) as page, new_page(browser) as viewer:
        film(page, video)
        page.route("**/whip", without_candidates)
        page.goto(example)
        page.get_by_label("The caller agrees").check()
        with page.expect_websocket(lambda socket: socket.url.endswith("/media")):
            click(page, "Start")
        page.wait_for_function("() => scores.length >= 15")
        viewer.goto(page.locator("a").get_attribute("href"))
        wait_for_moving_video(viewer)
        overlay = page.locator("mien-overlay")
        overlay.evaluate("({ stream }) => (stream.getAudioTracks()[0].enabled = false)")
        expect(overlay.locator("#hint")).to_contain_text("microphone")
        path = f"/v1/sessions/{overlay.get_attribute('session')}/complete"
        by_socket = server.http.post(path).json()
    from_file = server.mien.json("verify", by_socket["profile_id"], video)
    assert by_socket["verdict"] == "genuine"
    assert by_socket["score"] == pytest.approx(from_file["score"], abs=0.1)


@pytest.mark.slow
def test_the_set_up_check_hears_the_pages_own_sound_come_back(server, browser, corpus):
    video = base64.b64encode((corpus / "dev/d03/genuine/other-session-1.mp4").read_bytes())
    with new_page(browser) as page:
        page.add_init_script(f"({ROOM.read_text()})({json.dumps(video.decode())})")
        page.goto(server.new_session(None)["caller_url"])
        click(page, "Agree and continue")
        expect(page.locator("#setup")).to_contain_text("no echo was heard")
        page.evaluate("room.echo = 0.25")
        click(page, "Check again")
        expect(page.locator("#setup li")).to_have_attribute("data-code", "echo")


@pytest.mark.slow
def test_a_newcomer_records_an_enrolment_and_tries_a_call(server, browser, clip, stranger_call):
    with new_page(browser) as page:
        film(page, clip(STRANGER, 16, seed=5))
        page.goto(f"{server.url}/#key={server.key}")
        click(page, "Profiles", "Enrol a person")
        page.get_by_label("Name", exact=True).fill("recorded")
        page.get_by_label("The person in these videos agrees").check()
        click(page, "Record now", "Start recording")
        page.wait_for_timeout(15_000)
        click(page, "Stop and keep")
        # The recording moves the button down as it joins the list.
        expect(page.get_by_role("dialog")).to_be_hidden()
        expect(page.locator("form")).to_contain_text("Recording ")
        click(page, "Enrol")
        wait_for_enrolment(server, "recorded")
        expect(page.locator("h1")).to_have_text("recorded")
        click(page.locator("main"), "Try a call")
        page.get_by_label("Video file").check()
        page.get_by_label("File to play").set_input_files(stranger_call)
        click(page, "Start call")
        expect(page.locator("#result h2")).to_have_text("Genuine")
