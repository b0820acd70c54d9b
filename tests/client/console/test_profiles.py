"""The console's pages for profiles and enrolment links, against a scripted server."""

import pytest
from playwright.sync_api import expect

from tests.client.console.test_console import AT, PROFILE, sign_in
from tests.client.fixtures.script import NAME

PATH = "/v1/profiles/prof_1"
ADDITION = {"at": AT, "method": "upload", "vouched_by": "desk"}
LINK = {"id": "enr_1", "name": NAME, "status": "open", "expires_at": AT, "tries_left": 5}


def no_content(route):
    route.fulfill(status=204)


@pytest.fixture
def profile(script):
    record = dict(PROFILE)
    script.answers |= {
        "GET /v1/me": {"role": "admin", "name": "admin"},
        "GET /v1/sessions": {"data": []},
        "GET /v1/profiles": {"data": [record]},
        f"GET {PATH}": record,
        f"DELETE {PATH}": no_content,
    }
    return record


def confirm(script, action):
    script.page.get_by_role("dialog").get_by_role("button", name=action).click()


def test_an_admin_takes_clips_out_and_erases_the_sessions_too(script, profile):
    def take_out(route):
        profile.update(additions=[], refitting=True)
        route.fulfill(status=202, json=profile)

    profile["additions"] = [{**ADDITION, "id": "add_1", "clips": None}]
    script.answers[f"DELETE {PATH}/additions/add_1"] = take_out
    sign_in(script, "profile/prof_1")
    script.press("Take out")
    script.page.get_by_label("Videos of the first enrolment").fill("2")
    confirm(script, "Take out")
    expect(script.page.get_by_role("link", name="New session")).to_be_hidden()
    assert script.sent(f"DELETE {PATH}/additions/add_1")[0].url.endswith("?keep_clips=2")
    profile["refitting"] = False
    expect(script.page.get_by_role("link", name="New session")).to_be_visible()

    script.press("Erase")
    script.page.get_by_label("Erase their sessions").check()
    confirm(script, "Erase")
    expect(script.title).to_have_text("Profiles")
    assert script.sent(f"DELETE {PATH}")[0].url.endswith("?sessions=erase")


def test_a_profile_shows_its_strength_and_its_added_calls(script, profile):
    facts = {"clips": 2, "days": 1, "face_pixels": 80, "is_sharp": True}
    advice = [{"code": "new_code", "message": NAME}]
    profile |= {
        "speech_seconds": 31,
        "strength": {"level": "weak", "improvements": advice, **facts},
    }
    call = {"id": "add_1", "method": "call", "session_id": "ses_1", "clips": 1}
    profile["additions"] = [ADDITION | call]
    sign_in(script, "profiles")
    expect(script.page.locator("tbody")).to_contain_text("Weak, 31 s")
    script.page.get_by_role("link", name=NAME).click()
    expect(script.page.locator("#improvements li")).to_have_text([NAME])
    expect(script.page.locator("main")).to_contain_text("2 clips, received on 1 day")
    link = script.page.get_by_role("link", name="Open the call")
    expect(link).to_have_attribute("href", "#/session/ses_1")


def test_an_agent_retries_or_removes_a_failed_profile_and_searches(script, profile):
    script.answers["GET /v1/me"] = {"role": "agent", "name": "desk"}
    profile |= {"status": "failed", "error": {"code": "no_face", "message": "No face."}}
    sign_in(script, "profile/prof_1")
    script.page.get_by_role("link", name="Try again").click()
    expect(script.page.get_by_label("Name")).to_have_value(NAME)
    script.page.go_back()
    script.press("Remove")
    expect(script.title).to_have_text("Profiles")
    script.page.get_by_label("Name").fill("zo")
    script.wait_until(lambda: "search=zo" in script.sent("GET /v1/profiles")[-1].url)
    assert script.page.url.endswith("#/profiles?search=zo")


def test_a_link_is_found_in_the_list_and_withdrawn(script, profile):
    script.answers |= {
        "GET /v1/enrolments": {"data": [LINK]},
        "GET /v1/enrolments/enr_1": LINK,
        "DELETE /v1/enrolments/enr_1": no_content,
    }
    sign_in(script, "profiles")
    script.page.get_by_role("link", name="Enrolment links").click()
    expect(script.title).to_have_text("Enrolment links")
    script.page.get_by_role("link", name=NAME).click()
    script.press("Withdraw")
    confirm(script, "Withdraw")
    expect(script.title).to_have_text("Enrolment links")
    assert script.sent("DELETE /v1/enrolments/enr_1")
