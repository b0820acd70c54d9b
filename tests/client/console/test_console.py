"""The console's lists, forms and roles, against a scripted server."""

from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

from tests.client.fixtures.script import NAME, SESSION, VIDEO, refusal

AT = "2027-01-04T10:15:02Z"
PROFILE = {
    "id": "prof_1",
    "name": NAME,
    "status": "ready",
    "created_at": AT,
    "speech_seconds": 41,
    "enrolments": [{"at": AT, "method": "link", "vouched_by": NAME}],
    "consent": {"at": AT, "via": "link", "statement": "I agree."},
}
FIRST_CONTACT = {
    "checks": {"lip_sync": "fail"},
    "id": "ses_1",
    "state": "completed",
    "verdict": "inconclusive",
    "first_contact": True,
    "reference": NAME,
    "created_at": AT,
    "ended_at": AT,
    "can_act": True,
    "cannot_enrol": "The call failed a check.",
    "decisions": [{"outcome": "escalate", "note": NAME, "by": NAME, "at": AT}],
}
REPORT = {
    "session": {**FIRST_CONTACT, "metadata": {NAME: NAME}},
    "verdict": "inconclusive",
    "meaning": "Not verified.",
    "reason": {"code": "first_contact", "message": "There is no enrolment."},
    "next_step_meaning": "Ask a colleague.",
    "score": None,
    "checks": {"lip_sync": "fail"},
    "explanations": {
        "lip_sync": {
            "title": "Lips",
            "text": "They leaned.",
            "finding": "unclear",
            "label": "Unclear",
        },
        "challenge": {
            "title": "Digits",
            "text": "None passed.",
            "finding": "not_run",
            "label": "Not run",
        },
    },
    "challenges": [{"digits": "48217", "status": "interrupted", "message": "Cut short."}],
    "timeline": {
        "seconds": 40,
        "scores": [{"at": 5, "score": 0.9, "rolling": 0.9}],
        "flagged": [
            {"start": 10, "end": 30, "kind": "unseen", "label": "Not scored", "message": "No face."}
        ],
    },
    "decisions": FIRST_CONTACT["decisions"],
    "model": {"version": "1", "thresholds": {}, "checks_off": [], "error_rates": None},
    "issued_at": AT,
}

# Where each visible ASCII character is drawn, from the left, in the order of the text.
PLACES_OF_ASCII = """(root) => {
  const places = [];
  const texts = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    for (const { index } of texts.currentNode.data.matchAll(/[!-~]/g)) {
      const range = new Range();
      range.setStart(texts.currentNode, index);
      range.setEnd(texts.currentNode, index + 1);
      places.push(range.getBoundingClientRect().left);
    }
  }
  return places;
}"""


@pytest.fixture(autouse=True)
def records(script):
    script.session = dict(FIRST_CONTACT)
    script.answers |= {
        "GET /v1/me": {"role": "agent", "name": NAME},
        "GET /v1/profiles": {"data": [PROFILE], "next_cursor": None},
        "GET /v1/profiles/prof_1": PROFILE,
        "GET /v1/sessions": {"data": [FIRST_CONTACT], "next_cursor": "older"},
        f"GET {SESSION}/report": {"report": REPORT, "signature": {"public_key": "key"}},
    }


def sign_in(script, view=None):
    script.visit("/#key=secret")
    expect(script.title).to_have_text("Sessions")
    assert "secret" not in script.page.url
    if view:
        script.visit(f"/#/{view}")


def test_a_revoked_key_leads_back_to_signing_in(script):
    sign_in(script)
    script.answers["GET /v1/me"] = script.answers["GET /v1/profiles"] = refusal(401, "unauthorized")
    script.page.get_by_role("link", name="Profiles").click()
    expect(script.page.get_by_text("revoked")).to_be_visible()
    assert "secret" not in script.page.evaluate("JSON.stringify(sessionStorage)")


def test_sessions_are_paged_and_a_filter_starts_again_from_the_newest(script):
    def asked():
        return parse_qs(urlsplit(script.sent("GET /v1/sessions")[-1].url).query)

    sign_in(script)
    expect(script.page.get_by_role("cell", name=NAME)).to_be_visible()
    script.press("Older")
    script.wait_until(lambda: asked().get("cursor") == ["older"])
    script.page.get_by_label("Status").select_option("Suspect")
    script.page.get_by_label("Name or reference").fill(NAME)
    wanted = {"verdict": ["suspect"], "search": [NAME], "limit": ["20"]}
    script.wait_until(lambda: asked() == wanted)


def test_only_an_admin_is_offered_export_and_erasure(script):
    sign_in(script, "profile/prof_1")
    expect(script.page.locator("dd", has_text=NAME)).to_be_visible()
    assert script.page.locator("main button").count() == 0

    script.answers["GET /v1/me"] = {"role": "admin", "name": "admin"}
    script.answers["GET /v1/profiles/prof_1/export"] = {}
    script.answers["DELETE /v1/profiles/prof_1"] = lambda route: route.fulfill(status=204)
    script.page.reload()
    with script.page.expect_download() as download:
        script.press("Export")
    assert download.value.suggested_filename == "mien-prof_1.zip"
    script.press("Erase")
    dialog = script.page.get_by_role("dialog", name=f"Erase {NAME}?")
    dialog.get_by_role("button", name="Erase").click()
    expect(script.title).to_have_text("Profiles")
    assert len(script.sent("DELETE /v1/profiles/prof_1")) == 1


def test_added_clips_are_followed_until_they_are_refused(script):
    profile = script.answers["GET /v1/profiles/prof_1"] = dict(PROFILE)
    script.answers["POST /v1/profiles/prof_1/clips"] = lambda route: route.fulfill(
        status=202, json=profile
    )
    sign_in(script, "add-clips/prof_1")
    script.page.set_input_files("#videos", VIDEO)
    script.page.get_by_label("The person in these videos agrees").check()
    profile |= {"adding_clips": True, "progress": 0.4}
    script.press("Add clips")
    expect(script.page.get_by_text("40%")).to_be_visible()
    profile |= {"adding_clips": False, "error": {"message": "That is someone else."}}
    expect(script.page.get_by_role("alert")).to_have_text("That is someone else.")


def test_a_refused_portrait_leaves_no_session_open(script):
    script.answers["POST /v1/sessions"] = {"id": "ses_1"}
    script.answers[f"PUT {SESSION}/portrait"] = refusal(
        409, "check_unavailable", "No face model. Run `mien models fetch`, and restart the server."
    )
    sign_in(script, "new-session/prof_1")
    script.page.get_by_label("First contact").check()
    portrait = {"name": "id.png", "mimeType": "image/png", "buffer": b"picture"}
    script.page.get_by_label("ID portrait").set_input_files(portrait)
    script.press("Create session")
    expect(script.page.get_by_role("alert")).to_contain_text("No face model.")
    expect(script.page.get_by_role("alert")).not_to_contain_text("mien models")
    assert "profile_id" not in script.sent("POST /v1/sessions")[0].post_data_json
    assert script.sent(f"POST {SESSION}/cancel")


def test_an_approved_call_is_added_with_consent_and_a_rejection_asks_first(script):
    page = script.page
    call = {"verdict": "genuine", "first_contact": False, "profile_id": "prof_1", "decisions": []}
    session = script.session = {**FIRST_CONTACT, **call, "cannot_add": "It needs an approval."}

    def answer(**changes):
        def change(route):
            session.update(changes)
            route.fulfill(json=session)

        return change

    script.answers |= {
        f"GET {SESSION}/report": {"report": REPORT | call, "signature": {"public_key": "key"}},
        f"PUT {SESSION}/decision": answer(cannot_add=None),
        f"POST {SESSION}/addition": answer(cannot_add="Busy.", addition={"status": "processing"}),
    }
    sign_in(script, "session/ses_1")
    note = page.locator("#addition")
    expect(note).to_have_text("It needs an approval.")
    page.get_by_label("Approve").check()
    script.press("Record decision")
    script.press("Add to profile")
    assert not script.sent(f"POST {SESSION}/addition")
    page.get_by_label("The caller agrees").check()
    script.press("Add to profile")
    expect(note).to_be_focused()
    session["addition"] = {"status": "added"}
    expect(note).to_contain_text("part of the profile")
    page.get_by_label("Reject").check()
    script.press("Record decision")
    expect(page.get_by_role("dialog")).to_contain_text("out of the profile")


def test_a_first_contact_is_reviewed_printed_and_enrolled_with_consent(script):
    page = script.page
    script.answers[f"POST {SESSION}/profile"] = PROFILE
    sign_in(script, "session/ses_1")
    expect(page.locator("#result")).to_contain_text("There is no enrolment.")
    expect(page.locator(".flagged li")).to_have_text("0:10–0:30Not scoredNo face.")
    assert page.locator(".band").evaluate("({ style }) => style.left + style.width") == "25%50%"
    expect(page.locator("[data-check=lip_sync]")).to_contain_text("Unclear")
    expect(page.locator("[data-check=challenge]")).to_contain_text("48217: Cut short.")
    expect(page.locator("#result")).to_contain_text("Ask a colleague.")
    assert page.locator("b").count() == 0

    page.emulate_media(media="print")
    expect(page.locator("button:visible, input:visible")).to_have_count(0)
    expect(page.locator("#decision")).to_be_visible()
    page.emulate_media(media="screen")

    expect(page.get_by_text("The call failed a check.")).to_be_visible()
    assert page.get_by_text("Enrol this caller").count() == 0
    script.session["cannot_enrol"] = None
    page.reload()
    page.get_by_label("Name").fill(NAME)
    script.press("Make profile")  # The browser refuses the form until consent is ticked.
    page.get_by_label("The caller agrees").check()
    script.press("Make profile")
    expect(script.title).to_have_text(NAME)
    [request] = script.sent(f"POST {SESSION}/profile")
    assert request.post_data_json == {"name": NAME, "consent": True}


def test_a_rejection_first_says_what_becomes_of_a_profile_made_since_the_page_opened(script):
    script.answers[f"PUT {SESSION}/decision"] = FIRST_CONTACT
    sign_in(script, "session/ses_1")
    script.page.get_by_label("Reject").check()
    script.session |= {"enrolled_as": "prof_1", "enrolled_status": "ready"}
    script.press("Record decision")
    expect(script.page.get_by_role("dialog")).to_be_visible()
    assert not script.sent(f"PUT {SESSION}/decision")
    script.press("Reject and suspend")
    script.wait_until(lambda: script.sent(f"PUT {SESSION}/decision"))


@pytest.mark.parametrize(
    "text", ["a\u202eb", "a\u2069\u202eb", "a\u2067b", "\u05e9\u05e8", "a\u200f"]
)
def test_a_users_text_cannot_reorder_the_words_around_it(script, text):
    decision = {"outcome": "approve", "note": None, "by": text, "at": AT}
    report = {**REPORT, "decisions": [decision]}
    script.answers[f"GET {SESSION}/report"] = {"report": report, "signature": {"public_key": "key"}}
    script.page.add_init_script("Date.prototype.toLocaleString = () => '4 Jan 2027'")
    script.visit("/watch#session=ses_1&token=secret")
    places = script.page.locator("#decision").evaluate(PLACES_OF_ASCII)
    assert len(places) > len("Approved by")
    assert places == sorted(places)
