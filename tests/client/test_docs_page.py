"""/docs in Chromium, under the server's own policy and with its own /openapi.json."""

import pytest
from fastapi.testclient import TestClient
from playwright.sync_api import expect

from server.api.errors import CODES
from server.app import create_app
from server.settings import load_settings, open_models
from tests.client.fixtures.script import ORIGIN


@pytest.fixture(scope="module")
def openapi(tmp_path_factory):
    settings = load_settings(home=tmp_path_factory.mktemp("docs"))
    http = TestClient(create_app(settings, open_models(settings)))
    assert "docs/main.js" in http.get("/docs").text
    return http.get("/openapi.json").json()


@pytest.fixture
def page(script, openapi):
    script.page.set_viewport_size({"width": 360, "height": 700})
    script.page.route("**/openapi.json", lambda route: route.fulfill(json=openapi))
    return script.page


def test_it_shows_the_whole_api_on_a_phone_and_asks_no_other_server(page, openapi):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(f"{ORIGIN}/docs")
    expect(page.locator("h1")).to_be_focused()
    page.locator("details").evaluate_all("(all) => all.forEach((entry) => (entry.open = true))")

    ids = page.locator("[id]").evaluate_all("(all) => all.map(({ id }) => id)")
    links = page.locator("a[href^='#']").evaluate_all("(all) => all.map((a) => a.hash.slice(1))")
    paths = [*openapi["paths"].values(), *openapi["webhooks"].values()]
    operations = {operation["operationId"] for path in paths for operation in path.values()}
    assert len(ids) == len(set(ids))
    assert {*operations, *links, "ScoreEvent", "CallersHintEvent", "Report"} <= set(ids)
    assert CODES.keys() <= set(page.locator("#section-errors strong").all_inner_texts())
    for text in ("session_agent", "/v1/sessions/{session_id}/decision", "decisions_seen", "reject"):
        expect(page.locator("#add_decision")).to_contain_text(text)
    expect(page.locator("#session_suspect")).to_contain_text("webhook-signature")
    assert not any(word in page.inner_text("main") for word in ("undefined", "[object", "`"))
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert all(url.startswith(f"{ORIGIN}/") for url in asked)


def test_links_and_entries_open_by_keyboard(page):
    page.goto(f"{ORIGIN}/docs#get_report")
    expect(page.locator("#get_report > summary")).to_be_focused()
    link = page.locator("#get_report a", has_text="Signature")
    for _ in range(2):  # the second time, the address does not change
        link.press("Enter")
        expect(page.locator("#Signature > summary")).to_be_focused()
        expect(page.locator("#Signature .fields")).to_be_in_viewport()
        page.keyboard.press("Enter")
        expect(page.locator("#Signature .fields")).to_be_hidden()


def test_it_says_when_the_description_cannot_be_loaded(page):
    page.route("**/openapi.json", lambda route: route.abort(), times=1)
    page.goto(f"{ORIGIN}/docs")
    page.get_by_role("button", name="Try again").click()
    expect(page.get_by_role("navigation")).to_be_visible()
