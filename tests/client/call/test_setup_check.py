"""The set-up check on the caller's page and in the recorder, against a scripted server."""

import pytest
from playwright.sync_api import expect

from server.api.routes.setup_check import get_setup_sound
from tests.client.call.test_caller_page import LINK, WHIP
from tests.client.fixtures.script import NAME, SESSION, refusal

CHECK = f"POST {SESSION}/setup-check"
# The page's waits pass ten times as fast, and the sounds that it plays can be looked at.
HURRY = """
const wait = setTimeout;
window.setTimeout = (then, ms) => wait(then, ms > 1000 && ms < 5000 ? ms / 10 : ms);
window.sounds = [];
window.Audio = class extends Audio { constructor() { super(); sounds.push(this); } };
"""


@pytest.fixture
def panel(script):
    script.session = {"id": "ses_1", "state": "created", "consent_statement": "I agree."}
    script.answers[f"POST {SESSION}/consent"] = script.session
    sound = get_setup_sound().body
    script.page.route("**/*.wav", lambda route: route.fulfill(body=sound, content_type="audio/wav"))
    script.page.add_init_script(HURRY)
    return script.page.get_by_role("group", name="Set-up check")


def test_it_reads_out_any_hint_and_never_stands_in_the_way(script, panel):
    page = script.page
    page.set_viewport_size({"width": 360, "height": 640})
    script.answers[CHECK] = {"hints": [{"code": "from_a_later_version", "message": NAME}]}
    script.visit(LINK)
    script.press("Agree and continue")
    expect(panel.get_by_role("status").locator("li")).to_have_text([NAME])
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    expect(page.get_by_role("button", name="Join the call")).to_be_in_viewport(ratio=1)

    script.answers[CHECK] = {"hints": [], "echo": "not_heard"}
    script.press("Check again")
    expect(panel).to_contain_text("no echo was heard")
    expect(panel.get_by_role("button")).to_be_focused()
    request = script.sent(CHECK)[-1]
    assert "?quiet_from=" in request.url
    assert request.headers["content-type"] == "video/webm"
    assert page.evaluate("sounds.every((sound) => sound.paused)")

    script.answers[CHECK] = refusal(503, "server_full", "Words for an operator.")
    script.press("Check again")
    expect(panel).to_have_attribute("data-state", "failed")
    expect(panel).not_to_contain_text("operator")
    script.press("Join the call")
    script.wait_until(lambda: script.sent(WHIP))


def test_the_recorder_checks_a_links_set_up_until_the_recording_begins(script, panel):
    link = "/v1/enrolments/enr_1"
    script.answers[f"GET {link}"] = {"id": "enr_1", "name": NAME, "status": "open", "tries_left": 5}
    script.answers[f"POST {link}/setup-check"] = {"hints": [], "echo": "not_checked"}
    script.visit("/enrol#enrolment=enr_1&token=secret")
    script.press("Agree and continue")
    script.press("Record now")
    expect(panel).to_contain_text("Echo could not be checked")

    # In one task, so that the check is cut off while its sound plays.
    script.page.evaluate("""() => new MutationObserver(([{ target }]) => {
      if (target.dataset.state === "quiet") document.querySelector("dialog .primary").click();
    }).observe(setup, { attributeFilter: ["data-state"] })""")
    script.press("Check again")
    expect(panel).to_be_hidden()
    assert script.page.evaluate("sounds.every((sound) => sound.paused)")
    script.page.wait_for_timeout(700)
    script.press("Stop and keep")
    expect(script.page.locator(".files .name")).to_contain_text("Recording")
    assert len(script.sent(f"POST {link}/setup-check")) == 1
