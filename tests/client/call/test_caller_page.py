"""Each state of the caller's page, by keyboard, against a scripted server."""

import json
import re
import time
from functools import partial

import av
import pytest
from playwright.sync_api import expect

from server.sources.websocket import wire
from tests.client.fixtures.prompts import (
    OLD_SAFARI,
    SCREENS,
    expect_in_view,
    send_digits,
    stop_clock,
)
from tests.client.fixtures.script import NAME, SESSION, expect_outcome, refusal

LINK = "/call#session=ses_1&token=secret"
WHIP = f"POST {SESSION}/whip"
WAKE_LOCK = """
window.locks = [];
const request = async () => {
  const lock = { held: true, release: () => (lock.held = false) };
  locks.push(lock);
  return lock;
};
Object.defineProperty(navigator, "wakeLock", { value: { request } });
"""

show_digits = partial(send_digits, to_caller=True)


@pytest.fixture(autouse=True)
def callers_session(script):
    script.session = {"id": "ses_1", "state": "created", "consent_statement": NAME}
    script.answers[f"POST {SESSION}/consent"] = script.session


def join(script):
    script.visit(LINK)
    script.press("Agree and continue")
    script.page.get_by_role("button", name="Join the call").click()


def test_nothing_opens_before_consent_and_no_call_begins_before_joining(script):
    page = script.page
    page.set_viewport_size({"width": 360, "height": 640})
    script.visit(LINK)
    expect(page.locator(".statement p")).to_have_text(NAME)
    expect(script.title).to_be_focused()
    assert page.evaluate("opened.length") == 0
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Join the call")).to_be_enabled()
    assert len(script.sent(f"POST {SESSION}/consent")) == 1

    [second] = page.get_by_label("Camera", exact=True).select_option(index=1)
    script.wait_until(lambda: page.evaluate("opened.length") == 4)
    assert not script.sent(WHIP)
    script.press("Join the call")
    script.expect_connected()
    assert page.evaluate("peers[0].getSenders()[1].track.getSettings().deviceId") == second

    show_digits(script, "pending")
    spoken = script.overlay.locator("[aria-live=assertive]")
    expect(spoken).to_contain_text("4, 8, 2, 1, 7")
    expect(script.overlay.locator("#digits")).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    missed = show_digits(script, "misheard")
    show_digits(script, "pending", "90356", attempt=2)
    expect(spoken).to_have_text(re.compile(re.escape(missed["message"]) + ".*9, 0, 3, 5, 6"))
    passed = show_digits(script, "passed", "90356", attempt=2)
    expect(spoken).to_have_text(passed["message"])

    script.end("completed")
    expect_outcome(script.page, "completed")
    assert not script.camera_is_on()


@pytest.mark.parametrize(
    ("refused", "code"),
    [("NotAllowedError", "permission_denied"), ("NotFoundError", "no_camera")],
)
def test_a_camera_that_does_not_open_says_why_and_can_be_tried_again(script, refused, code):
    script.visit(LINK)
    script.page.evaluate("(name) => (window.refusal = name)", refused)
    script.press("Agree and continue")
    expect_outcome(script.page, code)
    script.page.evaluate("window.refusal = null")
    script.press("Try again")
    expect(script.page.get_by_role("button", name="Join the call")).to_be_enabled()


def test_a_busy_camera_can_be_changed_for_another(script):
    script.visit(LINK)
    script.page.evaluate("window.refusal = 'NotReadableError'")
    script.press("Agree and continue")
    expect(script.page.get_by_role("alert")).to_have_attribute("data-code", "camera_busy")
    script.page.evaluate("window.refusal = null")
    script.page.get_by_label("Camera", exact=True).select_option(index=1)
    expect(script.page.get_by_role("button", name="Join the call")).to_be_enabled()


def test_a_link_that_cannot_lead_to_a_call_says_why(script):
    script.visit(LINK, origin="http://plain.test")
    expect_outcome(script.page, "insecure_origin")
    script.visit(LINK)
    for state in ("expired", "cancelled"):
        script.session["state"] = state
        script.page.reload()
        expect_outcome(script.page, state)
    script.answers[f"GET {SESSION}"] = refusal(401, "unauthorized")
    script.page.reload()
    expect_outcome(script.page, "dead_link")
    expect(script.page.get_by_role("button")).to_have_count(0)


def test_a_full_server_is_tried_again_when_it_says(script):
    offers = []

    def full_at_first(route):
        offers.append(time.monotonic())
        full = refusal(503, "server_full", **{"Retry-After": "2"})
        (full if len(offers) == 1 else script.answer_offer)(route)

    script.answers[WHIP] = full_at_first
    join(script)
    script.expect_error("server_full")
    script.expect_connected()
    assert offers[1] - offers[0] >= 2


def test_a_dropped_connection_comes_back_by_itself(script):
    join(script)
    script.expect_connected()
    script.answers[WHIP] = refusal(409, "already_publishing")
    script.page.evaluate("(path) => farEnds[path].close()", f"{SESSION}/whip")
    script.wait_until(lambda: len(script.sent(WHIP)) == 2)
    script.expect_error("media_lost")
    script.answers[WHIP] = script.answer_offer
    script.expect_connected()
    assert {error["code"] for error in script.seen("mien-error")} == {"media_lost"}


def join_without_udp(script, on_socket):
    def without_candidates(sdp):
        return re.sub(r"a=candidate:.*\n", "", sdp)

    script.answers[WHIP] = lambda route: script.answer_offer(route, without_candidates)
    script.page.route_web_socket("**/media", on_socket)
    script.page.clock.install()
    join(script)
    script.wait_until(lambda: script.page.evaluate("peers[0]?.remoteDescription"))
    script.page.clock.fast_forward(9000)


def test_a_call_without_udp_goes_by_the_socket_and_connects_to_it_again(script):
    sockets = []
    messages = []

    def accept(socket):
        def receive(message):
            messages.append(message)
            if isinstance(message, str):
                socket.send('{"type": "ready"}')

        sockets.append(socket)
        socket.on_message(receive)

    join_without_udp(script, accept)
    script.wait_until(lambda: {b"a", b"v"} <= {message[:1] for message in messages})
    greeting = json.loads(messages[0])
    assert greeting.pop("token") == "secret"
    media = [wire.unpack(message, wire.Format(**greeting)) for message in messages[1:]]
    first_picture = next(data for kind, _, data in media if kind == "video")
    assert av.CodecContext.create("h264", "r").decode(av.Packet(first_picture))
    assert not script.seen("mien-error")

    sockets[0].close(code=1012)
    script.wait_until(lambda: len(sockets) == 2)
    script.expect_connected()
    assert len(script.sent(WHIP)) == 1


def test_a_call_without_udp_or_a_socket_says_why(script):
    join_without_udp(script, lambda socket: socket.on_message(lambda _: socket.close(code=1011)))
    expect_outcome(script.page, "ice_failed")
    assert not script.camera_is_on()


def test_a_caller_is_not_done_before_the_digits(script):
    page = script.page
    script.session["liveness"] = "challenge"
    page.add_init_script(WAKE_LOCK)
    script.visit(LINK)
    expect(page.locator(".steps")).to_contain_text("Digits")
    join(script)
    guidance = page.locator("#guidance")
    expect(guidance).to_contain_text("digits")
    before_digits = guidance.inner_text()
    script.wait_until(lambda: script.greetings)
    show_digits(script, "pending")
    script.press("Mute")
    expect(guidance).to_contain_text("muted")
    assert page.evaluate("locks.map((lock) => lock.held)") == [True]
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    script.press("Leave the call")
    expect_outcome(page, "left")
    expect(page.locator(".emblem")).to_have_attribute("data-tone", "warn")
    assert page.evaluate("locks.map((lock) => lock.held)") == [False, False]

    script.press("Join again")
    page.get_by_role("button", name="Join the call").click()
    script.wait_until(lambda: len(script.greetings) == 2)
    interrupted = show_digits(script, "interrupted", attempt=2)
    expect(script.overlay).to_have_attribute("challenge", "interrupted")
    expect(guidance).to_have_text(before_digits)
    show_digits(script, "pending", attempt=2)
    expect(script.overlay.locator("#challenge-title")).not_to_contain_text(interrupted["message"])
    script.end("completed")
    expect_outcome(page, "completed")
    expect(page.locator("main")).to_contain_text("before the last step")


def test_the_hint_and_the_digits_are_in_view_in_an_old_safari(script):
    script.page.add_init_script(OLD_SAFARI)
    stop_clock(script)
    join(script)
    script.wait_until(lambda: script.greetings)
    for screen in SCREENS:
        script.page.set_viewport_size(screen)
        show_digits(script, "misheard")
        show_digits(script, "pending", attempt=2)
        expect_in_view(script, "#hint", "#digits", "video")
        assert script.page.evaluate("scrollY") == 0


@pytest.mark.parametrize("lack", ["Object.hasOwn", "RTCPeerConnection"])
def test_a_browser_that_cannot_call_is_told_before_it_asks_for_consent(script, lack):
    script.page.add_init_script(f"window.{lack} = undefined")
    script.visit(LINK)
    expect(script.page.locator("main")).to_contain_text("browser")
    expect(script.page.get_by_role("button")).to_have_count(0)


def test_a_page_outside_the_call_notices_that_its_link_was_replaced_or_has_ended(script):
    script.page.clock.install()
    answer = script.answers[f"GET {SESSION}"]
    script.visit(LINK)
    script.press("Agree and continue")
    script.wait_until(script.camera_is_on)
    script.answers[f"GET {SESSION}"] = refusal(401, "unauthorized")
    script.page.clock.fast_forward(5000)
    expect_outcome(script.page, "dead_link")
    assert not script.camera_is_on()

    script.answers[f"GET {SESSION}"] = answer
    script.page.reload()
    join(script)
    script.press("Leave the call")
    expect_outcome(script.page, "left")
    script.session["state"] = "completed"
    script.page.clock.fast_forward(5000)
    expect_outcome(script.page, "completed")


def test_the_servers_own_words_never_reach_a_caller(script):
    raw = "Run `mien refit`."
    main = script.page.locator("main")
    consent = f"POST {SESSION}/consent"
    script.answers[consent] = refusal(507, "disk_full", raw)
    script.visit(LINK)
    script.press("Agree and continue")
    expect(main.get_by_role("alert")).to_have_attribute("data-code", "server_unreachable")
    expect(main).not_to_contain_text(raw)
    script.answers[consent] = script.session
    script.answers[WHIP] = refusal(409, "profile_outdated", raw)
    join(script)
    expect_outcome(script.page, "call_refused")
    expect(main).not_to_contain_text(raw)
