"""The console of a reviewer and of an admin, against the real server."""

import csv

from playwright.sync_api import expect

from server.services import Services
from server.settings import load_settings
from streaming.verdict.result import Reason, Result
from tests.client.fixtures.camera import new_page
from tests.client.fixtures.script import NAME
from tests.support import bearer


def end_as(services, session_id, verdict, code):
    reason = Reason.of(code, "past")
    found = {"score": 0.1, "checks": {}, "speech_seconds": 5, "speech_needed": 0}
    result = Result(verdict=verdict, reason=reason, next_step=reason.next_step, **found)
    with services.journal.change(session_id) as change:
        services.lifecycle.end_with_recording(change, [], result)


def test_a_reviewer_finds_a_call_in_the_queue_and_can_decide_nothing(browser, server):
    services = Services(load_settings(home=server.mien.home))
    endings = [("suspect", "forgery"), ("suspect", "replay"), ("inconclusive", "too_dark")]
    for ending in endings:
        end_as(services, server.new_session(reference=NAME)["id"], *ending)
    services.close()
    key = server.mien.json("keys", "create", "second line", "--role", "reviewer")["key"]
    with new_page(browser) as page:
        page.goto(f"{server.url}/#key={key}")
        tabs = page.get_by_role("navigation").get_by_role("link")
        expect(tabs).to_have_text(["Sessions", "Review", "Recordings", "Profiles"])
        tabs.nth(1).click()
        expect(page.locator("tbody tr")).to_contain_text(["Replay", "Forgery"])
        page.get_by_label("Reason").select_option("Forgery")
        expect(page.locator("tbody tr")).to_have_count(1)
        with page.expect_download() as download:
            page.get_by_role("button", name="Export CSV").click()
        with download.value.path().open(encoding="utf-8-sig", newline="") as file:
            assert [(x["reason"], x["reference"]) for x in csv.DictReader(file)] == [
                ("forgery", NAME)
            ]

        page.locator("tbody a").click()
        expect(page.locator("#result h2")).to_have_text("Suspect")
        expect(page.locator("main")).to_contain_text("Read-only")
        expect(page.locator("main form")).to_have_count(0)

        page.goto(f"{server.url}/#/overview")
        expect(page.locator(".legend").first).to_contain_text("Suspect2 (67%)")
        page.get_by_role("link", name="Too dark").click()
        expect(page.locator("tbody tr")).to_contain_text(["Inconclusive"])
        expect(page.locator("tbody tr")).to_have_count(1)


def test_an_admin_makes_a_key_and_revokes_it(browser, server):
    with new_page(browser) as page:
        page.goto(f"{server.url}/#key={server.key}")
        page.get_by_role("link", name="Keys").click()
        page.get_by_role("link", name="Make a key").click()
        page.get_by_label("Name").fill(NAME)
        page.get_by_role("button", name="Make key").click()
        key = bearer(page.get_by_label("Key", exact=True).input_value())
        assert server.http.get("/v1/me", headers=key).json() == {"role": "agent", "name": NAME}
        page.get_by_role("link", name="All keys").click()
        page.locator("tr", has_text=NAME).get_by_role("button", name="Revoke").click()
        page.get_by_role("dialog").get_by_role("button", name="Revoke").click()
        expect(page.locator("tr", has_text=NAME)).to_have_count(0)
        assert server.http.get("/v1/me", headers=key).status_code == 401
