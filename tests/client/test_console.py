"""The real pages, in Chromium, against the real server."""

import json
import re
from functools import partial

import pytest
from playwright.sync_api import expect

from streaming.synthetic import STRANGER
from tests.client.camera import browser_page

NAME = "<b>Zoë</b>, =1+1"

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def camera(chromium_path, tmp_path_factory):
    return partial(browser_page, chromium_path, folder=tmp_path_factory.mktemp("devices"))


@pytest.fixture(scope="module")
def d01(server, camera, corpus):
    """Enrolled by upload, in the console."""
    video = corpus / "dev/d01/enrol/1.mp4"
    with camera(video) as page:
        sign_in(page, server)
        page.set_input_files("#enrol-files", video)
        return enrol(page, NAME)


def sign_in(page, server):
    page.goto(f"{server.url}/#key={server.key}")
    expect(page.locator("#people li").first).to_be_visible()
    assert server.key not in page.url


def enrol(page, name):
    page.fill("#enrol-name", name)
    page.check("#enrol-consent")
    page.click("#enrol-submit")
    page.locator("#enrol-done:visible, #enrol-error:visible").wait_for()
    expect(page.locator("#enrol-error")).to_be_hidden()
    return page.locator("#people li[data-status=ready]", has_text=name).get_attribute("data-id")


def start_call(page, server, profile_id):
    sign_in(page, server)
    page.select_option("#call-person", profile_id)
    page.click("#call-start")
    return page.locator("mien-overlay")


def end_call(page):
    page.click("#call-end")
    return page.locator("#call-result[data-verdict]:visible").get_attribute("data-verdict")


@pytest.mark.parametrize(
    ("video", "verdict"),
    [("d01/genuine/other-session-1.mp4", "genuine"), ("d04/genuine/same-session-1.mp4", "suspect")],
)
def test_the_overlay_and_a_subscriber_see_the_same_call(
    server, camera, corpus, d01, video, verdict
):
    with camera(corpus / "dev" / video) as page:
        overlay = start_call(page, server, d01)
        page.locator("mien-overlay[session]").wait_for()
        with server.subscribe(overlay.get_attribute("session"), server.key) as subscriber:
            page.wait_for_function("() => scores.length >= 10")
            expect(overlay).to_have_attribute("verdict", verdict)
            expect(overlay.locator("#verdict")).to_have_text(re.compile(verdict, re.IGNORECASE))
            assert end_call(page) == verdict
            events = [json.loads(message) for message in subscriber]
        expect(overlay).to_have_attribute("state", "completed")
        received = [event for event in events if event["type"] == "score"]
        page.wait_for_function("(count) => scores.length >= count", arg=len(received))
        assert page.evaluate("scores") == received
    assert events[-1]["verdict"] == verdict


def test_a_muted_call_stays_inconclusive_with_a_hint(server, camera, corpus, d01):
    with camera(corpus / "dev/d01/genuine/other-session-1.mp4") as page:
        overlay = start_call(page, server, d01)
        page.click("#call-mute")
        expect(overlay.locator("#hint")).to_contain_text("microphone")
        page.wait_for_timeout(4000)
        expect(overlay).to_have_attribute("verdict", "inconclusive")
        assert end_call(page) == "inconclusive"
        assert page.evaluate("scores") == []


def test_a_browser_recording_enrols_and_a_file_calls(server, camera, clip, stranger_call):
    with camera(clip(STRANGER, 16, seed=5)) as page:
        sign_in(page, server)
        page.click("#record-open")
        page.click("#record-start")
        page.wait_for_timeout(15_000)
        page.click("#record-stop")
        expect(page.locator("#record-dialog")).to_be_hidden()  # until then the form takes no text
        page.select_option("#call-person", enrol(page, "recorded"))
        page.check("#source-file")
        page.set_input_files("#call-file", stranger_call)
        page.click("#call-start")
        expect(page.locator("#call-result")).to_have_attribute("data-verdict", "genuine")


def test_the_caller_sees_hints_and_the_agent_the_verdict(server, camera, stranger_call):
    session = server.new_session()
    with camera(stranger_call) as caller:
        agent = caller.context.browser.new_page()
        agent.goto(session["viewer_url"])
        caller.goto(session["caller_url"])
        caller.click("#consent")
        expect(agent.locator("mien-overlay")).to_have_attribute("verdict", "suspect")
        assert caller.locator("mien-overlay").get_attribute("verdict") is None
        assert caller.evaluate("scores") == []
        agent.click("#complete")
        agent.click("#complete-confirm")
        expect(agent.locator("#call-result")).to_have_attribute("data-verdict", "suspect")
        expect(caller.locator("#ended")).to_be_visible()


def test_a_call_without_udp_says_why(server, camera, owner_call):
    def without_candidates(route):
        answer = route.fetch()
        route.fulfill(response=answer, body=re.sub(r"a=candidate:.*\n", "", answer.text()))

    with camera(owner_call) as page:
        page.route("**/whip", without_candidates)
        start_call(page, server, server.new_session()["profile_id"])
        expect(page.get_by_text("SSH tunnel").locator("visible=true").first).to_be_visible()
