"""/openapi.json is whole, and what the server really sends fits it."""

import gzip
import json
from datetime import datetime

import pytest
from fastapi.testclient import TestClient
from jsonschema import Draft202012Validator
from sqlalchemy import select

from server.app import create_app
from server.reports.signing import verify
from server.services import Services
from server.settings import load_settings
from storage.outbox import Message
from streaming.events import Challenge
from tests.releases.test_49e4863 import FOLDER, KNOWN
from tests.server.api.test_access import ADMITTED, SESSION
from tests.support import bearer, stop_clock

ALSO_ADMITTED = {"GET /metrics": {"monitor"}, "DELETE /v1/profiles/{profile_id}": {"agent"}}


@pytest.fixture(scope="module")
def schema(tmp_path_factory):
    services = Services(load_settings(home=tmp_path_factory.mktemp("schema")))
    return TestClient(create_app(services.settings, services.models)).get("/openapi.json").json()


def objects_in(value):
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from objects_in(part)


def assert_fits(schema, described, message):
    """More strictly than the schema asks: a field that it does not name is a fault."""
    components = json.loads(json.dumps(schema["components"]))
    for model in components["schemas"].values():
        if "properties" in model:
            model["additionalProperties"] = False
    shape = described["content"]["application/json"]["schema"]
    Draft202012Validator({**shape, "components": components}).validate(message)


def read(schema, http, route, token, **ids):
    """A route's answer, which must fit its description."""
    answer = http.get(route.format(**ids), headers=bearer(token)).raise_for_status()
    assert_fits(schema, schema["paths"][route]["get"]["responses"]["200"], answer.json())
    return answer


def assert_webhook_fits(schema, message):
    assert_fits(schema, schema["webhooks"][message["type"]]["post"]["requestBody"], message)


def test_every_operation_says_what_it_does_and_who_may_call_it(schema):
    operations = {
        f"{method.upper()} {path}": operation
        for path, methods in schema["paths"].items()
        for method, operation in methods.items()
    }
    assert len({x["operationId"] for x in operations.values()}) == len(operations)
    for route, operation in operations.items():
        assert operation["summary"], f"{route} needs a docstring"
        assert set(operation["tags"]) & {tag["name"] for tag in schema["tags"]}, route
        roles = {role for [role] in (x["HTTPBearer"] for x in operation["security"])}
        assert roles == ADMITTED.get(route, set()) | ALSO_ADMITTED.get(route, set()), route


def test_nothing_is_left_untyped(schema):
    for part in objects_in(schema):
        if part.get("type") == "object":
            assert "properties" in part or isinstance(part.get("additionalProperties"), dict), part
        assert part.get("schema") != {}, part
        if "$ref" in part:
            assert part["$ref"].rpartition("/")[2] in schema["components"]["schemas"]


def test_a_calls_events_webhooks_and_report_fit(schema, services, new_session, record_call):
    record_call(session_id := new_session(metadata={"desk": "4"}))
    digits = Challenge(id="chal_1", digits="48217", seconds=20, attempt=1)
    services.lifecycle.record_challenge(session_id, digits)
    record_call(session_id, "stranger")
    services.lifecycle.end(session_id, "completed")
    with services.database() as db:
        webhooks = [json.loads(body) for body in db.scalars(select(Message.body))]
    assert {"session.suspect", "session.completed"} < {message["type"] for message in webhooks}
    for message in webhooks:
        assert_webhook_fits(schema, message)

    key = services.credentials.issue("admin", "desk 4", None)[1]
    with TestClient(create_app(services.settings, services.models), headers=bearer(key)) as http:
        path = SESSION.format(session_id=session_id)
        http.put(f"{path}/decision", json={"outcome": "reject"}).raise_for_status()
        caller = http.post(f"{path}/tokens").json()["caller_token"]
        for_callers = {"state", "hint", "challenge"}
        for token, kinds in ((key, {*for_callers, "score"}), (caller, for_callers)):
            read(schema, http, SESSION, token, session_id=session_id)
            page = read(schema, http, f"{SESSION}/events", token, session_id=session_id).json()
            assert {event["type"] for event in page["data"]} == kinds
        report = read(schema, http, f"{SESSION}/report", key, session_id=session_id)
        public_key = read(schema, http, "/v1/signing-key", key).json()["public_key"]
        assert verify(report.content, public_key)["timeline"]["flagged"]
        refusal = schema["paths"][SESSION]["get"]["responses"]["4XX"]
        assert_fits(schema, refusal, http.get("/v1/sessions/none").json())


def test_what_the_first_release_stored_fits_and_is_served_whole(schema, tmp_path, monkeypatch):
    stop_clock(monkeypatch, datetime.fromisoformat(KNOWN["at"]))
    for message in KNOWN["webhooks"].values():
        assert_webhook_fits(schema, message)
    (tmp_path / "mien.db").write_bytes(gzip.decompress((FOLDER / "mien.db.gz").read_bytes()))
    services = Services(load_settings(home=tmp_path, secret_key=KNOWN["secret"]))
    key = KNOWN["keys"]["admin"]
    with TestClient(create_app(services.settings, services.models)) as http:
        for route in ("/v1/profiles", "/v1/sessions", "/v1/enrolments", "/v1/audit"):
            read(schema, http, route, key)
        read(schema, http, "/v1/overview", key)
        sessions = read(schema, http, "/v1/sessions", key).json()["data"]
        for session in (x for x in sessions if x["ended_at"] and x["reason"]):
            decision = (session["decision"] or {"outcome": "none"})["outcome"]
            like = {"reason": session["reason"]["code"], "next_step": session["next_step"]}
            found = http.get(
                "/v1/sessions", params={**like, "decision": decision}, headers=bearer(key)
            )
            assert session["id"] in found.text
        for session_id, events in KNOWN["events"].items():
            page = read(schema, http, f"{SESSION}/events", key, session_id=session_id).json()
            assert page["data"][: len(events)] == events  # one that was left open may have ended
        session_id = KNOWN["sessions"]["suspect"]["id"]
        report = read(schema, http, f"{SESSION}/report", key, session_id=session_id)
    public_key = KNOWN["answers"]["/v1/signing-key"]["public_key"]
    assert verify(report.content, public_key)["verdict"] == "suspect"
