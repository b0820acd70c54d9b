"""The review queue, the overview and the spreadsheets, over HTTP and on both databases."""

import csv
import io
import json
from datetime import UTC, datetime, timedelta

import pytest
from fastapi.testclient import TestClient
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import select, update

from common.errors import MienError
from server.app import create_app
from server.review import spreadsheets
from server.tables import CallSession
from storage.outbox import Message
from tests.fixtures.postgres import on_both_databases
from tests.support import bearer, code_of

DAY = timedelta(days=1)
FORMULA = '=HYPERLINK("http://x",\n"a;b")'


@pytest.fixture
def http(services):
    key = services.credentials.issue("admin", "desk 4", None)[1]
    with TestClient(create_app(services.settings, services.models), headers=bearer(key)) as client:
        yield client


@pytest.fixture
def ended(services, new_session, record_call):
    def make(caller=None, **options):
        session_id = new_session(**options)
        if caller:
            record_call(session_id, caller)
        services.lifecycle.end(session_id, "completed")
        return session_id

    return make


def listed(http, path="sessions", **filters):
    return {x["id"] for x in http.get(f"/v1/{path}", params=filters).json()["data"]}


def exported(http, name, **filters):
    content = http.get(f"/v1/{name}.csv", params=filters).raise_for_status().content
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))


@on_both_databases
def test_a_session_waits_in_the_queue_until_it_is_approved_or_rejected(http, ended, new_session):
    suspect, silent, unused = ended("stranger"), ended(), new_session()
    queue = {"next_step": "review", "decision": "open"}
    assert listed(http, **queue) == listed(http, reason="other_person") == {suspect}
    assert listed(http, next_step="retry") == listed(http, reason="no_media") == {silent}
    for outcome, waiting in (("escalate", {suspect}), ("reject", set())):
        http.put(f"/v1/sessions/{suspect}/decision", json={"outcome": outcome})
        assert listed(http, **queue) == waiting
        assert listed(http, decision=outcome) == {suspect}
        assert http.get("/v1/overview").json()["awaiting_review"] == len(waiting)
    assert listed(http, decision="none") == {silent, unused}
    assert code_of(http.get("/v1/sessions?reason=other_persn")) == "invalid_request"
    assert {"other_person", "no_media"} < {x["code"] for x in http.get("/v1/reasons").json()}
    actions = {x["action"] for x in http.get("/v1/audit?actor=desk 4").json()["data"]}
    assert actions == {"session.decide.escalate", "session.decide.reject"}


@on_both_databases
def test_the_overview_counts_by_the_days_of_a_time_zone(http, services, ended, new_session):
    # Berlin's clocks went forward on the 29th, so that day has 23 hours.
    hours = {ended("stranger"): (28, 23), ended(): (29, 21), new_session(): (29, 22)}
    with services.database.begin() as db:
        for session_id, (day, hour) in hours.items():
            made = datetime(2026, 3, day, hour, tzinfo=UTC)
            db.execute(update(CallSession).filter_by(id=session_id).values(created_at=made))

    def days(zone):
        period = {"days": 3, "last_day": "2026-03-30", "time_zone": zone}
        return http.get("/v1/overview", params=period).json()["days"]

    assert [day["sessions"] for day in days("UTC")] == [1, 2, 0]
    assert [day["sessions"] for day in days("Europe/Berlin")] == [0, 2, 1]
    assert days("Europe/Berlin")[1] == {
        "day": "2026-03-29",
        "sessions": 2,
        "verdicts": {"genuine": 0, "suspect": 1, "inconclusive": 1},
        "reasons": {"other_person": 1, "no_media": 1},
    }
    for wrong in ("time_zone=../x", "time_zone=Europe", "days=367", "last_day=0001-01-01"):
        assert code_of(http.get(f"/v1/overview?{wrong}")) == "invalid_request"


def test_a_spreadsheet_has_every_page_and_its_texts_stay_texts(http, ended, monkeypatch):
    monkeypatch.setattr(spreadsheets, "ROWS_AT_ONCE", 2)
    references = [FORMULA, "007", "MAR-1", "case-4711", "Zoë"]
    ids = [ended(reference=text, metadata={"desk": "=4"}) for text in references]
    http.put(f"/v1/sessions/{ids[0]}/decision", json={"outcome": "reject", "note": "@home"})
    rows = exported(http, "sessions")[::-1]
    assert [row["id"] for row in rows] == ids
    shown = [row["reference"] for row in rows]
    assert shown == [f"'{FORMULA}", "'007", "'MAR-1", "case-4711", "Zoë"]
    assert (rows[0]["note"], json.loads(rows[0]["metadata"])) == ("'@home", {"desk": "=4"})
    assert [row["id"] for row in exported(http, "sessions", decision="reject")] == ids[:1]
    assert code_of(http.get("/v1/sessions.csv?decison=reject")) == "invalid_request"

    assert [row["name"] for row in exported(http, "profiles")] == ["owner"]
    assert "list.export.sessions" in {row["action"] for row in exported(http, "audit")}


@given(st.text() | st.from_regex(r"\s*[-=+@'].*", fullmatch=True))
def test_no_cell_begins_a_formula_and_each_can_be_read_back(text):
    written = spreadsheets.cell(text)
    assert not written.lstrip().startswith(tuple("=+-@"))
    assert written.removeprefix("'") == text


def test_an_enrolments_reference_finds_it_and_is_in_its_webhook(services):
    maker = services.credentials.create_key("agent", "desk 4", None, "a test")[0]
    link, token = services.invitations.create("new", maker, DAY, "customer 7")
    profile_id = services.invitations.use(link, True, []).profile_id
    services.jobs.fail(services.jobs.claim(), MienError("no_face", "There is no face."))
    with services.database() as db:
        messages = [json.loads(body)["data"] for body in db.scalars(select(Message.body))]
    assert [x["reference"] for x in messages if x["id"] == profile_id] == ["customer 7"]

    key = services.credentials.issue("agent", "desk 5", None)[1]
    with TestClient(create_app(services.settings, services.models), headers=bearer(key)) as http:
        http.post("/v1/enrolments", json={"name": "other", "reference": "customer 8"})
        for name in ("reference", "search"):
            assert listed(http, "profiles", **{name: "customer 7"}) == {profile_id}
            assert listed(http, "enrolments", **{name: "customer 7"}) == {link.id}
        assert [x["reference"][-1] for x in exported(http, "enrolments")] == ["8", "7"]
        assert "customer" not in http.get(f"/v1/enrolments/{link.id}", headers=bearer(token)).text
        form = {"name": "x", "consent": True, "reference": "x" * 201}
        refused = http.post("/v1/profiles", data=form, files={"files": b"video"})
        assert code_of(refused) == "invalid_request"
