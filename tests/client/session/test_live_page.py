"""The agent's view of a call in progress, against a scripted server."""

import re

import pytest
from playwright.sync_api import expect

from streaming.wording import CHECKS, HINTS
from tests.client.fixtures.script import SESSION, expect_outcome, refusal


@pytest.fixture(autouse=True)
def call(script):
    script.session |= {
        "first_contact": False,
        "profile_name": "Maria-Magdalena Featherstonehaugh-Cholmondeley " * 3,
        "reference": "case-4711",
        "can_act": True,
        "liveness": "challenge",
        "checks": {"challenge": "not_run"},
        "min_speech_seconds": 10,
        "speech_needed": 10,
        "ends_at": None,
    }


def watch(script):
    script.visit("/watch#session=ses_1&token=secret")
    script.wait_until(lambda: script.greetings)


def test_it_counts_down_the_missing_speech_and_warns_before_the_end(script):
    watch(script)
    expect(script.page.locator(".toolbar")).to_contain_text("10 s")
    script.session["speech_needed"] = 2.4
    script.score("inconclusive")
    expect(script.page.locator(".toolbar")).to_contain_text("3 s")
    script.session["if_ended_now"] = {"code": "too_little_speech", "message": "Talk more."}
    script.press("End the call")
    expect(script.page.get_by_role("dialog")).to_contain_text("Talk more.")
    script.end("cancelled")
    expect(script.page.locator("#result")).to_contain_text("no verdict")
    assert script.page.get_by_role("dialog").count() == 0


def test_digits_are_owed_until_they_pass_and_an_outdated_error_goes(script):
    digits = script.page.locator("#digits-status")
    problem = script.page.locator(".live > .error")
    script.answers[f"POST {SESSION}/challenges"] = refusal(409, "challenge_pending", "Wait.")
    watch(script)
    expect(digits).to_have_attribute("data-status", "owed")
    script.press("Ask for digits")
    expect(problem).to_have_text("Wait.")
    script.challenge("interrupted")
    expect(problem).to_be_empty()
    expect(digits).to_have_attribute("data-status", "owed")
    script.session["checks"] = {"challenge": "pass"}
    script.challenge("passed")
    expect(digits).to_have_attribute("data-status", "passed")


def test_the_end_is_counted_down_on_the_servers_clock_until_the_caller_returns(script):
    ending = script.page.locator("#ending")
    script.session["ends_at"] = script.time(age=-3000)
    watch(script)
    expect(ending).to_contain_text(re.compile(r"(4\d|50) min"))
    expect(ending).not_to_have_text(ending.inner_text())
    expect(script.page.get_by_role("button", name="Ask for digits")).to_be_disabled()
    script.session["ends_at"] = None
    script.score("inconclusive")
    expect(ending).to_be_hidden()


@pytest.mark.parametrize(("width", "height"), [(1366, 657), (390, 700)])
def test_the_verdict_the_hint_and_the_digits_are_in_view_at_once(script, width, height):
    page = script.page
    page.set_viewport_size({"width": width, "height": height})
    page.add_init_script("performance.now = () => 0")  # So that the hint never expires.
    script.answers["GET /v1/me"] = {"role": "agent", "name": "desk-3"}
    script.answers["GET /v1/sessions"] = {"data": [], "next_cursor": None}
    script.visit("/#key=secret")
    expect(script.title).to_have_text("Sessions")
    script.visit("/#/session/ses_1")
    script.wait_until(lambda: script.greetings)
    script.score("inconclusive", checks=dict.fromkeys(CHECKS, "pass"))
    script.challenge("pending")
    message = max((words.live for words in HINTS.values()), key=len)
    script.send("hint", code="mouth_still", message=message, verdict="inconclusive")
    expect(page.locator("#hint")).to_have_text(message)
    for part in ("#verdict", "#hint", "#digits", "#digits-status", "mien-overlay video"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
    assert page.evaluate("scrollY === 0 && document.documentElement.scrollWidth <= innerWidth")


def test_a_read_only_link_has_no_controls(script):
    script.session["can_act"] = False
    watch(script)
    expect(script.page.get_by_text("Read-only")).to_be_visible()
    expect(script.page.locator("button:visible")).to_have_count(0)


def test_a_callers_link_opens_no_agent_view(script):
    script.session = {"id": "ses_1", "state": "live"}
    script.visit("/watch#session=ses_1&token=secret")
    expect_outcome(script.page, "dead_link")


def test_an_attested_call_owes_digits_that_were_cut_short(script):
    script.session["liveness"] = "attested"
    watch(script)
    expect(script.page.locator("#digits-status")).to_have_attribute("data-status", "optional")
    script.challenge("interrupted")
    expect(script.page.locator("#digits-status")).to_have_attribute("data-status", "owed")


def test_only_a_picture_that_keeps_timing_out_is_put_down_to_a_tunnel(script):
    def without_candidates(sdp):
        return re.sub(r"a=candidate:.*\n", "", sdp)

    script.answers[f"POST {SESSION}/whep"] = lambda route: script.answer_offer(
        route, without_candidates
    )
    script.page.clock.install()
    watch(script)
    problem = script.page.locator(".live > .error")
    for number, blames_a_tunnel in enumerate((False, True)):
        script.score("inconclusive", window={"start": 0, "end": 4})
        script.page.wait_for_function(f"() => peers[{number}]?.remoteDescription")
        script.page.clock.fast_forward(9000)
        expect(problem.filter(has_text="tunnel" if blames_a_tunnel else "video")).to_be_visible()
        assert ("tunnel" in problem.inner_text()) == blames_a_tunnel
