"""Each state of the caller's page, by keyboard, against a scripted server."""

import re
import time
from functools import partial

import pytest
from playwright.sync_api import expect

from tests.client.fixtures.prompts import (
    OLD_SAFARI,
    SCREENS,
    expect_in_view,
    send_digits,
    stop_clock,
)
from tests.client.fixtures.script import NAME, SESSION, refusal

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


def test_nothing_opens_before_consent_and_nothing_is_sent_before_joining(script):
    page = script.page
    page.set_viewport_size({"width": 360, "height": 640})
    script.visit(LINK)
    expect(page.locator(".statement p")).to_have_text(NAME)
    expect(script.title).to_be_focused()
    assert page.evaluate("opened.length") == 0
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Your microphone works.")).to_be_visible()
    assert len(script.sent(f"POST {SESSION}/consent")) == 1

    [second] = page.get_by_label("Camera", exact=True).select_option(index=1)
    script.wait_until(lambda: page.evaluate("opened.length") == 4)
    assert not script.sent(WHIP)
    script.press("Join the call")
    expect(script.overlay.locator("#status")).to_have_text("Connected.")
    assert page.evaluate("peers[0].getSenders()[1].track.getSettings().deviceId") == second

    show_digits(script, "pending")
    spoken = script.overlay.locator("[aria-live=assertive]")
    expect(spoken).to_contain_text("4, 8, 2, 1, 7")
    expect(script.overlay.locator("#digits")).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    show_digits(script, "misheard")
    show_digits(script, "pending", "90356", attempt=2)
    expect(spoken).to_have_text(re.compile("not understood.*9, 0, 3, 5, 6"))
    show_digits(script, "passed", "90356", attempt=2)
    expect(spoken).to_contain_text("Thank you")

    script.end("completed")
    expect(script.title).to_have_text("The call has ended")
    assert not script.camera_is_on()


@pytest.mark.parametrize(
    ("refused", "title"),
    [("NotAllowedError", "Allow your camera"), ("NotFoundError", "Connect a camera")],
)
def test_a_camera_that_does_not_open_says_why_and_can_be_tried_again(script, refused, title):
    script.visit(LINK)
    script.page.evaluate("(name) => (window.refusal = name)", refused)
    script.press("Agree and continue")
    expect(script.title).to_contain_text(title)
    script.page.evaluate("window.refusal = null")
    script.press("Try again")
    expect(script.page.get_by_role("button", name="Join the call")).to_be_enabled()


def test_a_busy_camera_can_be_changed_for_another(script):
    script.visit(LINK)
    script.page.evaluate("window.refusal = 'NotReadableError'")
    script.press("Agree and continue")
    expect(script.page.get_by_role("alert")).to_contain_text("busy")
    script.page.evaluate("window.refusal = null")
    script.page.get_by_label("Camera", exact=True).select_option(index=1)
    expect(script.page.get_by_role("button", name="Join the call")).to_be_enabled()


def test_a_link_that_cannot_lead_to_a_call_says_why(script):
    script.visit(LINK, origin="http://plain.test")
    expect(script.title).to_have_text("This page is not secure")
    script.visit(LINK)
    for state in ("expired", "cancelled"):
        script.session["state"] = state
        script.page.reload()
        expect(script.title).to_contain_text(state)
    script.answers[f"GET {SESSION}"] = refusal(401, "unauthorized")
    script.page.reload()
    expect(script.title).to_have_text("This link does not work")
    expect(script.page.get_by_role("button")).to_have_count(0)


def test_a_full_server_is_tried_again_when_it_says(script):
    offers = []

    def full_at_first(route):
        offers.append(time.monotonic())
        full = refusal(503, "server_full", **{"Retry-After": "2"})
        (full if len(offers) == 1 else script.answer_offer)(route)

    script.answers[WHIP] = full_at_first
    join(script)
    expect(script.overlay.locator("#error")).to_contain_text("All lines are busy")
    expect(script.overlay.locator("#status")).to_have_text("Connected.")
    assert offers[1] - offers[0] >= 2


def test_a_dropped_connection_comes_back_by_itself(script):
    join(script)
    expect(script.overlay.locator("#status")).to_have_text("Connected.")
    script.answers[WHIP] = refusal(409, "already_publishing")
    script.page.evaluate("(path) => farEnds[path].close()", f"{SESSION}/whip")
    script.wait_until(lambda: len(script.sent(WHIP)) == 2)
    expect(script.overlay.locator("#error")).to_contain_text("Reconnecting")
    script.answers[WHIP] = script.answer_offer
    expect(script.overlay.locator("#status")).to_have_text("Connected.")
    assert {error["code"] for error in script.seen("mien-error")} == {"media_lost"}


def test_a_call_without_udp_says_why(script):
    def without_candidates(sdp):
        return re.sub(r"a=candidate:.*\n", "", sdp)

    script.answers[WHIP] = lambda route: script.answer_offer(route, without_candidates)
    script.page.clock.install()
    join(script)
    script.wait_until(lambda: script.page.evaluate("peers[0]?.remoteDescription"))
    script.page.clock.fast_forward(9000)
    expect(script.page.get_by_text("SSH tunnel")).to_be_visible()
    assert not script.camera_is_on()


def test_a_caller_is_not_done_before_the_digits(script):
    page = script.page
    script.session["liveness"] = "challenge"
    page.add_init_script(WAKE_LOCK)
    script.visit(LINK)
    expect(page.locator(".steps")).to_contain_text("not finished without them")
    join(script)
    guidance = page.locator("#guidance")
    expect(guidance).to_contain_text("shown digits to say")
    script.wait_until(lambda: script.greetings)
    show_digits(script, "pending")
    script.press("Mute")
    expect(guidance).to_contain_text("muted")
    assert page.evaluate("locks.map((lock) => lock.held)") == [True]
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    script.press("Leave the call")
    expect(page.locator("main")).to_contain_text("The check is not finished")
    assert page.evaluate("locks.map((lock) => lock.held)") == [False, False]

    script.press("Join again")
    page.get_by_role("button", name="Join the call").click()
    script.wait_until(lambda: len(script.greetings) == 2)
    show_digits(script, "interrupted", attempt=2)
    expect(script.overlay).to_have_attribute("challenge", "interrupted")
    expect(guidance).to_contain_text("shown digits to say")
    show_digits(script, "pending", attempt=2)
    expect(script.overlay.locator("#challenge-title")).to_have_text(re.compile("^Say these digits"))
    script.end("completed")
    expect(page.locator("main")).to_contain_text("without the digits being confirmed")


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


@pytest.mark.parametrize(
    ("lack", "words"),
    [("Object.hasOwn", "This browser is too old"), ("RTCPeerConnection", "calls are turned off")],
)
def test_a_browser_that_cannot_call_is_told_before_it_asks_for_consent(script, lack, words):
    script.page.add_init_script(f"window.{lack} = undefined")
    script.visit(LINK)
    expect(script.page.locator("main")).to_contain_text(words)
    expect(script.page.get_by_role("button")).to_have_count(0)


def test_a_page_outside_the_call_notices_that_its_link_was_replaced_or_has_ended(script):
    script.page.clock.install()
    answer = script.answers[f"GET {SESSION}"]
    script.visit(LINK)
    script.press("Agree and continue")
    script.wait_until(script.camera_is_on)
    script.answers[f"GET {SESSION}"] = refusal(401, "unauthorized")
    script.page.clock.fast_forward(5000)
    expect(script.page.locator("main")).to_contain_text("If you were sent a newer one")
    assert not script.camera_is_on()

    script.answers[f"GET {SESSION}"] = answer
    script.page.reload()
    join(script)
    script.press("Leave the call")
    expect(script.title).to_have_text("You have left the call")
    script.session["state"] = "completed"
    script.page.clock.fast_forward(5000)
    expect(script.title).to_have_text("The call has ended")


def test_the_servers_own_words_never_reach_a_caller(script):
    raw = "Run `mien refit`."
    main = script.page.locator("main")
    consent = f"POST {SESSION}/consent"
    script.answers[consent] = refusal(507, "disk_full", raw)
    script.visit(LINK)
    script.press("Agree and continue")
    expect(main).to_contain_text("The service is not answering")
    script.answers[consent] = script.session
    script.answers[WHIP] = refusal(409, "profile_outdated", raw)
    join(script)
    expect(script.title).to_have_text("The call cannot start")
    expect(main).not_to_contain_text(raw)
