"""The console's pages for recordings."""

import pytest
from playwright.sync_api import expect

from tests.client.console.test_console import AT, sign_in
from tests.client.fixtures.camera import new_page
from tests.client.fixtures.script import NAME, SESSION, VIDEO, refusal
from tests.support import PATIENCE_SECONDS, wait_for

FILE = {"status": "processing", "progress": 0.4, "name": NAME, "uploaded_at": AT}
WAITING = {"id": "ses_1", "state": "created", "first_contact": True, "recording": FILE}


def test_a_batch_that_is_cut_short_sends_only_the_rest_again(script):
    def accept(route):
        route.fulfill(status=202, json=WAITING)

    answers = [accept, refusal(507, "disk_full", "The disk is full."), accept, accept]
    script.answers |= {
        "GET /v1/me": {"role": "agent", "name": "desk"},
        "GET /v1/profiles": {"data": []},
        "GET /v1/sessions": {"data": [WAITING]},
        "POST /v1/sessions": WAITING,
        f"POST {SESSION}/cancel": {},
        f"PUT {SESSION}/recording": lambda route: answers.pop(0)(route),
    }
    sign_in(script, "check-recordings")
    page = script.page
    page.locator("#videos").set_input_files([{**VIDEO, "name": f"{x}.mp4"} for x in "abc"])
    page.get_by_role("checkbox").check()
    page.get_by_label("The files show").select_option("A meeting")
    script.press("Check")
    expect(page.locator("form .error")).to_contain_text("needs an enrolled person")

    page.get_by_label("The files show").select_option("One person")
    script.press("Check")
    expect(page.locator("form .error")).to_contain_text("b.mp4 was not sent. The disk is full.")
    expect(page.locator(".files .name")).to_have_text(["b.mp4", "c.mp4"])
    assert len(script.sent(f"POST {SESSION}/cancel")) == 1

    script.press("Check")
    expect(script.title).to_have_text("Recordings")
    expect(page.get_by_role("row", name=NAME)).to_contain_text("Scoring 40%")
    assert not answers and "source=recording" in script.sent("GET /v1/sessions")[-1].url
    assert {x.post_data_json["liveness"] for x in script.sent("POST /v1/sessions")} == {"challenge"}


@pytest.mark.slow
def test_an_agent_checks_several_files_and_reviews_one(
    browser, server, owner_call, stranger_call, tmp_path
):
    (text := tmp_path / "notes.mp4").write_text("No video.")
    with new_page(browser) as page:
        page.goto(f"{server.url}/#key={server.key}")
        expect(page.locator("h1")).to_have_text("Sessions")
        page.goto(f"{server.url}/#/check-recordings/{server.profile('owner')['id']}")
        page.locator("#videos").set_input_files([owner_call, stranger_call, text])
        page.get_by_label("I attest it").check()
        page.get_by_role("checkbox").check()
        page.get_by_role("button", name="Check", exact=True).click()
        expect(page.locator("h1")).to_have_text("Recordings", timeout=PATIENCE_SECONDS * 1000)
        ended = ["Not scored", "Suspect", "Genuine"]
        badges = page.locator("tbody .badge")
        wait_for(lambda: server.hurry_enrolments() or badges.all_inner_texts() == ended)
        page.get_by_role("link", name=owner_call.name).click()
        expect(page.locator("#liveness")).to_contain_text("proves no liveness")
        expect(page.locator("#addition")).to_have_count(0)
