"""The overlay element alone, in Chromium, against a scripted server."""

import json
from datetime import timedelta
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from server.api.routes import pages
from tests.client.fixtures.prompts import (
    OLD_SAFARI,
    SCREENS,
    expect_in_view,
    send_digits,
    stop_clock,
)
from tests.client.fixtures.script import SESSION, refusal

PUBLISH = """async () => {
  window.camera = () => navigator.mediaDevices.getUserMedia({ video: true, audio: true });
  window.video = document.createElement("video");
  video.srcObject = await camera();
  document.querySelector("mien-overlay").append(video);
  document.querySelector("mien-overlay").setAttribute("publish-token", "caller");
}"""
SENDS_THE_VIDEOS_TRACKS = """() => {
  const ids = (tracks) => tracks.filter(Boolean).map(({ id }) => id).sort().join();
  const sent = peers[0]?.getSenders().map(({ track }) => track) ?? [];
  return ids(sent) === ids(video.srcObject.getTracks());
}"""
HOST_PAGE = """<!doctype html><meta name="viewport" content="width=device-width">
<script type="module" src="/static/mien-overlay.js"></script><h1>A call</h1><p>With a caller</p>
<mien-overlay session="ses_1" token="secret"><video></video></mien-overlay>"""


def open_host_page(script):
    headers = {"Content-Type": "text/html", **pages.HEADERS}
    script.page.route("**/host", lambda route: route.fulfill(body=HOST_PAGE, headers=headers))
    script.visit("/host")
    script.wait_until(lambda: script.greetings)


def test_a_score_shows_then_expires(script):
    script.open_overlay()
    event = script.score("genuine")
    expect(script.overlay).to_have_attribute("verdict", "genuine")
    expect(script.overlay.locator("#rolling")).to_have_text("0.93")
    expect(script.overlay).to_have_attribute("stale", "", timeout=10_000)
    expect(script.overlay).to_have_attribute("verdict", "inconclusive")
    assert script.seen("mien-verdict") == [event, {"type": "expired", "verdict": "inconclusive"}]


def test_replayed_events_never_look_fresh(script):
    script.skew = timedelta(hours=1)  # By the browser's clock, these events are yet to come.
    script.session["verdict"] = "genuine"
    script.open_overlay()
    assert script.overlay.get_attribute("verdict") == "inconclusive"
    script.score("genuine", age=20)
    script.send("hint", age=19, code="no_speech", message="Speak up.", verdict="inconclusive")
    script.score("genuine", age=18)
    script.wait_until(lambda: any(event.get("seq") == 3 for event in script.seen("mien-verdict")))
    assert script.overlay.get_attribute("verdict") == "inconclusive"
    assert script.seen("mien-verdict")[-1]["type"] == "expired"
    assert script.seen("mien-hint") == []
    trace = script.overlay.locator("#trace").get_attribute("d") or ""
    assert trace.count("M") == 2, "the hint leaves a gap in the timeline"


def test_suspect_outlasts_expiry_and_later_scores(script):
    script.open_overlay()
    script.score("suspect", age=10)
    expect(script.overlay).to_have_attribute("stale", "")
    expect(script.overlay).to_have_attribute("verdict", "suspect")
    script.score("genuine")
    expect(script.overlay.locator("#rolling")).to_have_text("0.93")
    assert script.overlay.get_attribute("verdict") == "suspect"


def test_a_completed_session_keeps_its_final_verdict(script):
    script.session |= {"state": "completed", "verdict": "genuine"}
    script.open_overlay()
    script.send("state", age=90, state="live", verdict="inconclusive")
    script.score("genuine", age=80)
    expect(script.overlay.locator("#rolling")).to_have_text("0.93")
    assert script.overlay.get_attribute("verdict") == "genuine"
    assert script.overlay.get_attribute("stale") is None


def test_text_stays_text(script):
    markup = "<img src=x><b>bold</b>"
    script.open_overlay()
    script.score("genuine", checks={markup: "pass", "eye_blink_rate": "not_run"})
    script.send("hint", code="no_face", message=markup, verdict="inconclusive")
    expect(script.overlay.locator("#hint")).to_have_text(markup)
    expect(script.overlay.locator("#checks li")).to_contain_text([markup, "Eye blink rate"])
    expect(script.overlay.locator("img, b")).to_have_count(0)


def test_a_check_has_the_servers_title_or_else_its_name(script):
    script.session["check_titles"] = {"face_shape": "<b>Outline</b>"}
    script.open_overlay()
    script.score("genuine", checks={"face_shape": "pass", "constructor": "pass"})
    expect(script.overlay.locator("#checks li")).to_contain_text(["<b>Outline</b>", "Constructor"])


def test_a_caller_sees_hints_and_no_verdict(script):
    del script.session["verdict"]
    script.open_overlay()
    event = script.send("hint", code="no_speech", message="Say a few words.")
    expect(script.overlay.locator("#hint")).to_have_text("Say a few words.")
    expect(script.overlay.locator("#panel")).to_be_hidden()
    assert script.overlay.get_attribute("verdict") is None
    expect(script.overlay.locator("#hint")).to_be_empty()
    assert script.seen("mien-hint") == [event]
    assert script.seen("mien-verdict") == []


def test_it_resumes_after_the_last_event(script):
    script.open_overlay()
    script.score("genuine")
    script.score("genuine")
    script.wait_until(lambda: len(script.seen("mien-verdict")) >= 2)
    script.sockets[0].close(code=1011)
    script.wait_until(lambda: len(script.greetings) == 2)
    assert [urlsplit(socket.url).query for socket in script.sockets] == ["after=0", "after=2"]
    assert script.greetings == [{"token": "secret"}] * 2


def test_a_refused_token_is_reported_and_not_retried(script):
    script.open_overlay()
    script.page.evaluate(PUBLISH)
    script.wait_until(lambda: script.page.evaluate("peers[0]?.connectionState === 'connected'"))
    script.sockets[0].send(json.dumps({"error": {"code": "unauthorized", "message": "No."}}))
    script.sockets[0].close(code=4401)
    script.expect_error("dead_link")
    script.page.wait_for_timeout(600)
    assert [error["code"] for error in script.seen("mien-error")] == ["dead_link"]
    assert len(script.sockets) == 1
    assert script.page.evaluate("peers.map((peer) => peer.connectionState)") == ["closed"]


@pytest.mark.parametrize("state", ["expired", "cancelled"])
def test_a_session_that_ends_without_a_verdict_shows_none(script, state):
    script.open_overlay()
    script.score("genuine")
    expect(script.overlay).to_have_attribute("verdict", "genuine")
    script.end(state)
    expect(script.overlay).to_have_attribute("state", state)
    expect(script.overlay.locator("#status")).to_contain_text(state)
    assert script.overlay.get_attribute("verdict") is None


def test_challenges_are_emitted_and_old_digits_are_not_shown(script):
    script.open_overlay()
    events = [send_digits(script, "pending", age=60)]
    script.wait_until(lambda: script.seen("mien-challenge"))
    assert script.overlay.locator("#challenge").is_hidden()
    events += [send_digits(script, "lips_still"), send_digits(script, "pending", "90356", 2)]
    expect(script.overlay.locator("#digits")).to_have_text("90356")
    expect(script.overlay.locator("#challenge-title")).to_contain_text(events[1]["message"])
    assert script.seen("mien-challenge") == events


def test_it_follows_the_tracks_on_one_connection_and_stops_none(script):
    script.open_overlay()
    script.page.evaluate(PUBLISH)
    for change in (
        "",
        "video.srcObject.removeTrack(video.srcObject.getVideoTracks()[0])",
        "video.srcObject.addTrack((await camera()).getVideoTracks()[0])",
        "video.srcObject = await camera()",
    ):
        script.page.evaluate(f"async () => {{ {change} }}")
        script.wait_until(lambda: script.page.evaluate(SENDS_THE_VIDEOS_TRACKS))
        script.expect_connected()
    script.overlay.evaluate("(overlay) => overlay.remove()")
    script.wait_until(lambda: script.sent(f"DELETE {SESSION}/whip/1"))
    assert len(script.sent(f"POST {SESSION}/whip")) == 1
    assert script.page.evaluate("opened.map((track) => track.readyState)") == ["live"] * 6


def test_an_agent_sees_whether_the_caller_was_shown_to_be_live(script):
    script.session["liveness"] = "challenge"
    stop_clock(script)
    script.open_overlay()
    liveness = script.overlay.locator("#liveness")
    script.score("inconclusive", awaits_challenge=True, checks={"lip_sync": "fail"})
    expect(script.overlay.locator("#summary")).to_contain_text("challenge")
    expect(script.overlay).to_have_attribute("liveness", "unproven")
    expect(script.overlay.locator("#checks li")).to_have_attribute("data-result", "fail")
    unproven = liveness.inner_text()

    title = script.overlay.locator("#challenge-title")
    send_digits(script, "passed")
    expect(script.overlay).to_have_attribute("liveness", "passed")
    expect(liveness).not_to_have_text(unproven)
    script.send("hint", code="no_media", message="Nothing arrives.", rejoined=True)
    script.score("inconclusive")
    expect(liveness).to_have_text(unproven)
    for status, state in [("passed", "passed"), ("misheard", "unproven")]:
        event = send_digits(script, status)
        expect(title).to_contain_text(event["message"])
        expect(script.overlay).to_have_attribute("liveness", state)
    interrupted = send_digits(script, "interrupted", attempt=2)
    send_digits(script, "pending", attempt=2)
    expect(script.overlay).to_have_attribute("challenge", "pending")
    expect(title).not_to_contain_text(interrupted["message"])

    reason = {"message": "The digits were not passed."}
    script.session |= {"reason": reason, "checks": {"lip_sync": "fail", "challenge": "fail"}}
    script.end("completed")
    expect(script.overlay.locator("#summary")).to_have_text(reason["message"])
    expect(script.overlay).to_have_attribute("liveness", "unproven")
    expect(script.overlay.locator("#checks [data-result=fail]")).to_have_count(2)
    expect(script.overlay.locator("#challenge")).to_be_hidden()


@pytest.mark.parametrize("browser_is", ["", OLD_SAFARI], ids=["new", "old"])
def test_the_verdict_the_hint_and_the_digits_are_in_view_under_a_strict_policy(script, browser_is):
    script.session["liveness"] = "challenge"
    script.page.add_init_script(browser_is)
    stop_clock(script)
    open_host_page(script)
    expect(script.overlay.locator("#frame")).to_have_css("display", "grid")
    send_digits(script, "lips_still")
    send_digits(script, "pending", attempt=2)
    for screen in SCREENS:
        script.page.set_viewport_size(screen)
        expect_in_view(script, "#verdict", "#liveness", "#hint", "#digits")


def test_the_wrong_token_for_publishing_is_named(script):
    script.answers[f"POST {SESSION}/whip"] = refusal(403, "forbidden")
    script.open_overlay()
    script.page.evaluate(PUBLISH)
    expect(script.overlay.locator("#error")).to_contain_text("publish-token")
    assert [error["code"] for error in script.seen("mien-error")] == ["dead_link"]
    script.overlay.evaluate("(overlay) => overlay.removeAttribute('token')")
    expect(script.overlay.locator("#notice")).to_have_attribute("data-tone", "waiting")


def test_a_server_that_does_not_answer_is_reported_until_it_does(script):
    answer = script.answers[f"GET {SESSION}"]
    script.answers[f"GET {SESSION}"] = lambda route: route.abort()
    script.page.clock.install()
    script.visit("/overlay")
    script.wait_until(lambda: script.sent(f"GET {SESSION}"))
    script.page.clock.fast_forward(6000)
    script.expect_error("server_unreachable")
    script.answers[f"GET {SESSION}"] = answer
    expect(script.overlay.locator("#error")).to_be_empty()
    assert [error["code"] for error in script.seen("mien-error")] == ["server_unreachable"]
