"""The console's and a colleague's pages, against the real server and its stored records."""

from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from profiles.consent import Origin, begin_profile
from server.services import Services
from server.settings import load_settings
from server.tables import CallSession
from tests.client.fixtures.camera import new_page
from tests.client.fixtures.script import expect_outcome
from tests.support import bearer

CUSTOMERS = 2000


@pytest.fixture(scope="module")
def database(server):
    opened = Services(load_settings(home=server.mien.home)).database
    yield opened
    opened.kw["bind"].dispose()


@pytest.fixture(scope="module")
def people(database):
    """Ids by name. All are newer than `owner`, and none has measurements."""
    statuses = {f"Customer {number:04}": "ready" for number in range(CUSTOMERS)}
    statuses |= {"Still measured": "processing", "Refused": "failed"}
    ids = {}
    with database.begin() as db:
        for name, status in statuses.items():
            profile = begin_profile(name, True, Origin(method="upload", vouched_by="desk"))
            profile.end_job(None)
            profile.status = status
            db.add(profile)
            ids[name] = profile.id
    return ids


@pytest.fixture
def agent(browser, server):
    with new_page(browser, timezone_id="Asia/Tokyo") as page:
        page.goto(f"{server.url}/#key={server.key}")
        expect(page.locator("h1")).to_have_text("Sessions")
        yield page


@pytest.fixture
def colleague(browser):
    with new_page(browser) as page:
        yield page


def press(page, label):
    page.get_by_role("button", name=label, exact=True).click()


def test_nobody_stands_in_for_a_person_who_cannot_be_called(agent, server, people):
    fates = {
        people["Still measured"]: "measured",
        people["Refused"]: "failed",
        "prof_0000": "erased",
    }
    for view in ("new-session", "try"):
        for profile_id, fate in fates.items():
            agent.goto(f"{server.url}/#/{view}/{profile_id}")
            expect(agent.locator("form")).to_contain_text(fate)
            expect(agent.locator("[name=profile_id]")).to_have_value("")
            assert not agent.locator("form").evaluate("(form) => form.checkValidity()")

    agent.goto(f"{server.url}/#/sessions/prof_0000")
    expect(agent.get_by_role("combobox", name="Person")).to_have_value("Erased profile")
    expect(agent.locator("td")).to_have_count(0)


def test_one_of_thousands_is_picked_by_keyboard_for_a_session_with_digits(agent, server, people):
    agent.goto(f"{server.url}/#/new-session")
    person = agent.get_by_role("combobox", name="Person")
    options = agent.get_by_role("listbox").get_by_role("option")
    person.fill("TOMER 00")
    expect(options).to_have_count(20)
    for _ in range(20):
        person.press("ArrowDown")
    expect(options).to_have_count(40)
    person.press("ArrowDown")
    person.press("Enter")
    expect(agent.locator("[name=profile_id]")).to_have_value(people["Customer 0079"])

    person.fill("WNE")  # What was chosen must not outlast its name.
    expect(options).to_have_count(1)
    person.press("Enter")
    expect(agent.locator("[name=profile_id]")).to_have_value("")
    person.press("ArrowDown")
    person.press("Enter")
    agent.get_by_label("Reference").fill("x" * 201)
    press(agent, "Create session")
    problem = agent.locator("form .error")
    expect(problem).to_contain_text("200")
    expect(problem).not_to_contain_text("`")
    agent.get_by_label("Reference").fill("picked")
    expect(problem).to_be_empty()
    press(agent, "Create session")
    expect(agent.locator("#digits-status")).to_have_attribute("data-status", "owed")
    [made] = server.http.get("/v1/sessions", params={"reference": "picked"}).json()["data"]
    assert (made["profile_name"], made["liveness"]) == ("owner", "challenge")


def test_filters_and_the_page_outlast_a_reload_and_back(agent, server, database):
    # One an hour, from 23:30 on 1 March in Tokyo: the first and the last are outside 2 March.
    first = datetime(2020, 3, 1, 14, 30, tzinfo=UTC)
    for hour in range(26):
        made = server.new_session(None, reference=f"Claim-{hour:02}")
        with database.begin() as db:
            db.get(CallSession, made["id"]).created_at = first + timedelta(hours=hour)
    references = agent.locator("td:nth-child(2)")
    second_page = [f"Claim-{hour:02}" for hour in (4, 3, 2, 1)]

    agent.get_by_label("Name or reference").fill("LAIM-")
    agent.get_by_label("From").fill("2020-03-02")
    agent.get_by_label("To", exact=True).fill("2020-03-02")
    expect(references.first).to_have_text("Claim-24")
    press(agent, "Older")
    expect(references).to_have_text(second_page)
    agent.reload()
    expect(references).to_have_text(second_page)
    agent.locator("td a").first.click()
    expect(agent.locator("h1")).to_have_text("First contact")
    agent.go_back()
    expect(references).to_have_text(second_page)
    expect(agent.get_by_label("Name or reference")).to_have_value("LAIM-")
    agent.go_back()
    expect(references.first).to_have_text("Claim-24")

    whole = agent.url
    agent.goto(f"{whole}&after=cut-short&status=unknown")
    expect(agent).to_have_url(whole)
    expect(references.first).to_have_text("Claim-24")


def test_links_are_told_apart_and_withdrawn_from_view_once_replaced(agent, colleague, server):
    agent.goto(f"{server.url}/#/new-session")
    agent.get_by_label("First contact").check()
    agent.get_by_label("I attest it").check()
    press(agent, "Create session")
    expect(agent.locator("#digits-status")).to_have_attribute("data-status", "optional")

    colleague.goto(agent.get_by_label("Agent's link").input_value())
    expect(colleague.get_by_role("button", name="Cancel session")).to_be_visible()
    colleague.goto(agent.get_by_label("Read-only link").input_value())
    expect(colleague.get_by_text("Read-only")).to_be_visible()
    expect(colleague.locator("button:visible")).to_have_count(0)

    path = f"/v1/sessions/{agent.url.split('/')[-1]}"
    server.http.post(f"{path}/tokens").raise_for_status()
    expect(agent.get_by_label("Caller's link")).to_have_count(0)
    expect(agent.locator("[role=alert][data-tone=warn]")).to_be_visible()
    expect_outcome(colleague, "dead_link")

    press(agent, "Make new links")
    press(agent, "Make them")
    token = agent.get_by_label("Caller's link").input_value().split("token=")[1]
    assert server.http.get(path, headers=bearer(token)).status_code == 200

    server.http.delete(path).raise_for_status()
    expect_outcome(agent, "session_not_found")


def test_a_stale_decision_is_refused_and_a_shared_link_only_reads(agent, colleague, server):
    session = server.new_session(liveness="attested")
    path = f"/v1/sessions/{session['id']}"
    server.http.post(f"{path}/complete").raise_for_status()
    agent.goto(f"{server.url}/#/session/{session['id']}")
    agent.get_by_label("Approve").check()
    agent.get_by_label("Note").fill("Sounded right.")

    colleague.goto(session["agent_url"])
    colleague.get_by_label("Reject").check()
    colleague.get_by_label("Note").fill("Wrong birthday.")
    press(colleague, "Record decision")
    expect(colleague.locator("#decision")).to_contain_text("Wrong birthday.")

    press(agent, "Record decision")
    expect(agent.locator("form .error")).to_have_attribute("data-code", "decision_conflict")
    expect(agent.locator("#decision li")).to_contain_text(["Wrong birthday."])
    expect(agent.get_by_label("Note")).to_have_value("Sounded right.")
    agent.get_by_label("Escalate").check()
    press(agent, "Record decision")
    expect(agent.locator("#decision li")).to_have_count(2)

    press(agent, "Share read-only")
    colleague.goto(agent.get_by_label("New read-only link").input_value())
    rejected, escalated = server.http.get(path).json()["decisions"]
    expect(colleague.locator("#decision li")).to_contain_text([rejected["by"], escalated["by"]])
    expect(colleague.locator("main button")).to_have_text(["Print", "Download signed report"])
    colleague.emulate_media(media="print")
    expect(colleague.locator("#liveness")).to_be_visible()
    expect(colleague.locator("#liveness")).to_contain_text("attested")

    press(agent, "Close")
    press(agent, "Withdraw links")
    with agent.expect_response("**/tokens"):
        press(agent, "Withdraw them")
    colleague.reload()
    expect_outcome(colleague, "dead_link")
