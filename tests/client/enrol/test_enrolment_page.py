"""Each state of an enrolment link's page, against a scripted server."""

import pytest
from playwright.sync_api import expect

from tests.client.fixtures.script import NAME, VIDEO, expect_outcome, refusal

LINK = "/enrol#enrolment=enr_1&token=secret"
READ, UPLOAD = "GET /v1/enrolments/enr_1", "POST /v1/enrolments/enr_1/upload"
TOO_SHORT = {"code": "too_little_speech", "message": "Only 3 s of speech were found."}
NO_FACE = {"code": "no_face", "message": "me.mp4 cannot be used. No face is in view."}
OTHER_VIDEO = {**VIDEO, "name": "not me.webm"}


@pytest.fixture
def enrolment(script):
    record = {"id": "enr_1", "name": NAME, "status": "open", "consent_statement": "I agree."}
    record["tries_left"] = 5

    def take(route):
        left = record["tries_left"] - 1
        record.update(status="processing", progress=0.4, error=None)
        record.update(tries_left=left, profile_id=f"prof_{left}")
        route.fulfill(status=202, json=record)

    script.answers[READ] = record
    script.answers[UPLOAD] = take
    return record


def open_form(script):
    script.visit(LINK)
    expect(script.page.locator("strong")).to_have_text(NAME)
    script.press("Agree and continue")


def send(script, video):
    script.page.set_input_files("#videos", video)
    script.press("Send")
    expect(script.page.get_by_text("40%")).to_be_visible()


def test_a_failure_says_why_and_no_try_goes_on_the_same_video(script, enrolment):
    alert = script.page.get_by_role("alert")
    tries = script.page.locator("#tries")
    open_form(script)
    expect(tries).to_contain_text("5")
    script.press("Send")
    expect(alert).to_be_visible()
    send(script, VIDEO)
    enrolment |= {"status": "failed", "error": TOO_SHORT}
    expect(alert).to_have_text(TOO_SHORT["message"])
    expect(tries).to_contain_text("4")
    script.press("Send")
    expect(alert).to_contain_text("refused")

    send(script, OTHER_VIDEO)
    enrolment |= {"status": "failed", "error": NO_FACE}
    expect(alert).to_contain_text(NO_FACE["message"])
    expect(script.page.locator(".files .name")).to_have_text([OTHER_VIDEO["name"]])
    send(script, [])
    enrolment["status"] = "ready"
    expect_outcome(script.page, "enrolled")
    assert len(script.sent(UPLOAD)) == 3
    script.page.reload()
    expect_outcome(script.page, "link_used")


def test_coming_back_gives_the_outcome_and_the_last_try_ends_the_link(script, enrolment):
    enrolment["tries_left"] = 2
    open_form(script)
    send(script, VIDEO)
    script.page.reload()
    expect_outcome(script.page, "measuring")
    enrolment |= {"status": "failed", "error": TOO_SHORT}
    expect(script.page.get_by_text(TOO_SHORT["message"])).to_be_visible()
    expect(script.page.locator("#tries")).to_contain_text("last")
    send(script, VIDEO)
    enrolment |= {"status": "failed", "error": NO_FACE}
    expect_outcome(script.page, "no_tries_left")
    expect(script.page.get_by_text(NO_FACE["message"])).to_be_visible()


def test_nobody_is_told_that_anothers_video_enrolled_them(script, enrolment):
    enrolment |= {"status": "processing", "profile_id": "prof_other"}
    script.visit(LINK)
    expect_outcome(script.page, "in_use")
    enrolment |= {"status": "failed", "error": NO_FACE}
    script.press("Agree and continue")
    expect(script.page.locator("#tries")).to_be_visible()
    expect(script.page.locator("main")).not_to_contain_text(NO_FACE["message"])
    send(script, VIDEO)
    enrolment |= {"status": "ready", "profile_id": "prof_other"}  # ours failed between two readings
    expect_outcome(script.page, "link_used")


def test_a_link_that_dies_during_the_measuring_says_so(script, enrolment):
    open_form(script)
    send(script, VIDEO)
    script.answers[READ] = refusal(401, "unauthorized")
    expect_outcome(script.page, "dead_link")


def test_a_dead_link_says_so(script):
    script.answers[READ] = refusal(401, "unauthorized")
    script.visit(LINK)
    expect_outcome(script.page, "dead_link")
