"""Every route, with every kind of credential."""

import json
import time
from contextlib import suppress
from datetime import date, timedelta
from importlib import import_module
from pkgutil import iter_modules
from unittest import SkipTest

import httpx
import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.errors import Unsatisfiable
from schemathesis.checks import not_a_server_error
from websockets import ConnectionClosed

from common.times import now
from server.api import routes
from server.auth.credentials import add_token
from server.services import Services
from server.settings import load_settings
from tests.server.fixtures.calling import make_offer, post_offer
from tests.support import bearer, code_of

ADMIN = {"admin"}
CALLER = {"caller"}
STAFF = {"admin", "agent"}
DECIDERS = {*STAFF, "session_agent"}
READERS = {*STAFF, "reviewer"}
WATCHERS = {*DECIDERS, "reviewer", "viewer"}
SESSION = "/v1/sessions/{session_id}"

PROBES = {"GET /healthz", "GET /readyz", "GET /readyz/calls"}
SIGN_IN = {"GET /v1/sign-in", "POST /v1/sign-in/oidc/begin", "POST /v1/sign-in/oidc/finish"}
OPEN = {*PROBES, *SIGN_IN, "GET /v1/signing-key", "GET /origin-check"}
ADMITTED = {
    "GET /metrics": STAFF,
    "POST /v1/sign-in": {"sign_in"},
    "GET /v1/me": READERS,
    "POST /v1/sign-out": READERS,
    "GET /v1/keys": ADMIN,
    "POST /v1/keys": ADMIN,
    "DELETE /v1/keys/{key_id}": ADMIN,
    "GET /v1/audit": ADMIN,
    "GET /v1/audit.csv": ADMIN,
    "GET /v1/enrolments.csv": STAFF,
    "GET /v1/profiles.csv": READERS,
    "GET /v1/sessions.csv": READERS,
    "GET /v1/overview": READERS,
    "GET /v1/reasons": READERS,
    "POST /v1/profiles": STAFF,
    "GET /v1/profiles": READERS,
    "GET /v1/profiles/{profile_id}": READERS,
    "POST /v1/profiles/{profile_id}/clips": STAFF,
    "GET /v1/profiles/{profile_id}/export": ADMIN,
    "DELETE /v1/profiles/{profile_id}": ADMIN,
    "DELETE /v1/profiles/{profile_id}/additions/{addition_id}": ADMIN,
    "POST /v1/enrolments": STAFF,
    "GET /v1/enrolments": STAFF,
    "DELETE /v1/enrolments/{enrolment_id}": STAFF,
    "GET /v1/enrolments/{enrolment_id}": {*STAFF, "invitee"},
    "POST /v1/enrolments/{enrolment_id}/upload": {"invitee"},
    "POST /v1/enrolments/{enrolment_id}/setup-check": {"invitee"},
    "POST /v1/setup-check": STAFF,
    f"POST {SESSION}/setup-check": CALLER,
    "POST /v1/sessions": STAFF,
    "GET /v1/sessions": READERS,
    f"GET {SESSION}": WATCHERS | CALLER,
    f"GET {SESSION}/events": WATCHERS | CALLER,
    f"DELETE {SESSION}": ADMIN,
    f"POST {SESSION}/tokens": STAFF,
    f"POST {SESSION}/viewer-links": STAFF,
    f"POST {SESSION}/consent": CALLER,
    f"PUT {SESSION}/portrait": STAFF,
    f"PUT {SESSION}/recording": STAFF,
    f"POST {SESSION}/challenges": DECIDERS,
    f"PUT {SESSION}/face": DECIDERS,
    f"POST {SESSION}/complete": DECIDERS,
    f"POST {SESSION}/cancel": DECIDERS,
    f"PUT {SESSION}/decision": DECIDERS,
    f"POST {SESSION}/profile": STAFF,
    f"POST {SESSION}/addition": STAFF,
    f"GET {SESSION}/report": WATCHERS,
    f"PUT {SESSION}/unattended/portrait": CALLER,
    f"POST {SESSION}/unattended/other-challenge": CALLER,
    f"POST {SESSION}/unattended/give-up": CALLER,
    "DELETE /v1/profiles/{profile_id}/duplicates": STAFF,
    f"GET {SESSION}/evidence": WATCHERS,
    f"GET {SESSION}/evidence/{{evidence_id}}": WATCHERS,
    **{
        route: roles
        for media, roles in {
            "whip": CALLER,
            "whep": WATCHERS,
            "talkback/whip": DECIDERS,
            "talkback/whep": CALLER,
        }.items()
        for route in (
            f"OPTIONS {SESSION}/{media}",
            f"POST {SESSION}/{media}",
            f"DELETE {SESSION}/{media}/{{peer_id}}",
        )
    },
}


@pytest.fixture(scope="module")
def services(server):
    return Services(load_settings(home=server.mien.home))


@pytest.fixture(scope="module")
def keys(server):
    roles = "agent", "reviewer"
    made = {role: server.mien.json("keys", "create", role, "--role", role)["key"] for role in roles}
    return {**made, "admin": server.key}


def new_parties(server):
    """The ids for a path, and the tokens that belong to them."""
    session = server.new_session(None)
    link = server.http.post("/v1/enrolments", json={"name": "x"}).json()
    ids = {
        "session_id": session["id"],
        "enrolment_id": link["id"],
        "profile_id": "x",
        "peer_id": "x",
        "key_id": "x",
        "evidence_id": "x",
        "addition_id": "x",
    }
    tokens = {role: session[f"{role}_token"] for role in ("caller", "viewer")}
    return ids, {**tokens, "session_agent": session["agent_token"], "invitee": link["token"]}


def test_the_table_covers_every_route(server):
    modules = [import_module(x.name) for x in iter_modules(routes.__path__, "server.api.routes.")]
    declared = [route for x in modules if hasattr(x, "router") for route in x.router.routes]
    unlisted = {x.path for x in declared if not getattr(x, "include_in_schema", False)}
    assert {path for path in unlisted if path.startswith("/v1")} == {
        f"{SESSION}/events",
        f"{SESSION}/media",
    }
    paths = httpx.get(f"{server.url}/openapi.json").json()["paths"]
    assert {f"{method.upper()} {path}" for path in paths for method in paths[path]} == {
        *ADMITTED,
        *OPEN,
    }


@pytest.mark.parametrize("route", ADMITTED)
def test_a_route_admits_its_roles_and_no_other(server, services, keys, route):
    ids, own = new_parties(server)
    _, others = new_parties(server)
    credentials = services.credentials
    method, path = route.format(**ids).split()
    past = now() - timedelta(seconds=1)
    revoked_id, revoked = credentials.issue("admin", "revoked", None)
    credentials.revoke(revoked_id)
    unknown = [
        "wrong",
        revoked,
        *(credentials.issue(role, "expired", past)[1] for role in STAFF),
    ]
    with services.database.begin() as db:
        unknown += [add_token(db, role, ids["session_id"], past) for role in ("caller", "viewer")]
        unknown.append(add_token(db, "invitee", ids["enrolment_id"], past))
    for headers in ({"Authorization": ""}, *map(bearer, unknown)):
        response = server.http.request(method, path, params={"token": server.key}, headers=headers)
        assert (response.status_code, code_of(response)) == (401, "unauthorized")

    others = {f"another {role}": token for role, token in others.items()}
    for role, secret in {**others, **own, **keys}.items():
        status = server.http.request(method, path, headers=bearer(secret)).status_code
        assert status not in (401, 500)
        assert (status != 403) == (role in ADMITTED[route]), role


def test_schemathesis_finds_no_server_error(server):
    @schemathesis.serializer(
        "application/sdp", "image/jpeg", "image/png", "video/webm", "video/mp4"
    )
    def as_it_is(_, value):
        return str(getattr(value, "data", value)).encode(errors="replace")

    schema = schemathesis.openapi.from_url(f"{server.url}/openapi.json")
    for found in schema.get_all_operations():
        operation = found.ok()
        (ids, tokens) = new_parties(server)
        role = min(ADMITTED.get(operation.label, ADMIN))
        for mode in schemathesis.GenerationMode:

            @settings(max_examples=4, suppress_health_check=HealthCheck)
            @given(case=operation.as_strategy(generation_mode=mode), is_real=st.booleans())
            def send(ids, secret, case, is_real):
                if is_real:  # or nearly every request would stop at a 403 or 404
                    case.path_parameters = {name: ids[name] for name in case.path_parameters or ()}
                case.call_and_validate(headers=bearer(secret), checks=[not_a_server_error])

            with suppress(Unsatisfiable, SkipTest):  # a route without input has no wrong one
                send(ids, tokens.get(role, server.key))


def test_a_revoked_key_stops_at_once_and_the_log_names_its_holder(server):
    key = server.mien.json("keys", "create", "<b>desk 2</b>")
    made = server.http.post("/v1/sessions", json={}, headers=bearer(key["key"])).json()
    assert "<b>desk 2</b>" in server.mien.run("keys", expect=0, COLUMNS="200").stdout
    server.mien.run("keys", "revoke", key["id"], expect=0)
    assert server.http.get("/v1/me", headers=bearer(key["key"])).status_code == 401
    for party, status in {"agent": 401, "viewer": 401, "caller": 200}.items():
        seen = server.http.get(f"/v1/sessions/{made['id']}", headers=bearer(made[f"{party}_token"]))
        assert seen.status_code == status
    [entry] = server.http.get("/v1/audit", params={"subject": made["id"]}).json()["data"]
    assert (entry["actor"], entry["action"]) == ("<b>desk 2</b>", "session.create")


def test_the_socket_refuses_wrong_tokens(server):
    session = server.new_session()
    other = server.new_session()
    for token, code in (("wrong", 4401), (None, 4401), (other["viewer_token"], 4403)):
        with server.subscribe(session["id"], token) as socket:
            assert "error" in json.loads(socket.recv())
            with pytest.raises(ConnectionClosed) as closed:
                socket.recv()
        assert closed.value.rcvd.code == code


def test_fresh_tokens_retire_the_old_ones(server):
    session = server.new_session()
    path = f"/v1/sessions/{session['id']}"
    with server.subscribe(session["id"], session["viewer_token"]) as socket:
        fresh = server.http.post(f"{path}/tokens").json()
        assert json.loads(socket.recv(60))["error"]["code"] == "unauthorized"
    assert fresh["caller_url"].endswith(f"#session={session['id']}&token={fresh['caller_token']}")
    assert server.http.get(path, headers=bearer(session["viewer_token"])).status_code == 401
    assert server.http.get(path, headers=bearer(fresh["viewer_token"])).status_code == 200


def test_secrets_reach_neither_the_disk_nor_the_log(server):
    session = server.new_session()
    tokens = session["caller_token"], session["viewer_token"]
    server.http.get(f"/v1/sessions/{session['id']}", params={"token": tokens[0]})
    stored = b"".join(file.read_bytes() for file in server.mien.home.glob("mien.db*"))
    assert session["id"].encode() in stored
    assert not any(secret.encode() in stored for secret in (server.key, *tokens))
    assert not any(token in server.log.read_text() for token in tokens)


def test_a_token_that_is_replaced_while_its_request_is_held_back_is_refused(server):
    session = server.new_session()
    offer = make_offer("audio", "video").encode()

    def slowly():
        yield offer[:100]
        time.sleep(0.5)  # for the server to admit it
        httpx.post(f"{server.url}/v1/sessions/{session['id']}/tokens", headers=bearer(server.key))
        yield offer[100:]

    assert post_offer(server, session, slowly()).status_code == 401


def test_a_link_that_is_shared_after_the_call_only_reads(server):
    session = server.new_session(None)
    path = f"/v1/sessions/{session['id']}"
    agent = bearer(session["agent_token"])
    server.http.post(f"{path}/complete", headers=agent)
    rejection = {"outcome": "reject", "decisions_seen": 0}
    answers = [server.http.put(f"{path}/decision", json=rejection, headers=agent) for _ in range(2)]
    assert [answer.status_code for answer in answers] == [200, 409]

    link = server.http.post(f"{path}/viewer-links").json()
    assert link["viewer_url"].endswith(f"#session={session['id']}&token={link['viewer_token']}")
    colleague = bearer(link["viewer_token"])
    seen = server.http.get(path, headers=colleague).json()
    assert (seen["can_act"], seen["decision"]["by"]) == (False, "agent link")
    assert seen["tokens_issued_at"] == session["tokens_issued_at"]
    assert server.http.get(f"{path}/report", headers=colleague).is_success
    assert server.http.get(path, headers=agent).json()["can_act"]

    renewed = server.http.post(f"{path}/tokens").json()["tokens_issued_at"]
    assert renewed == server.http.get(path).json()["tokens_issued_at"] > seen["tokens_issued_at"]
    assert server.http.get(path, headers=colleague).status_code == 401


@pytest.mark.parametrize("path", ["/v1/sessions", "/v1/audit"])
def test_a_list_takes_plain_dates_and_refuses_what_is_empty_or_ambiguous(server, path):
    day = date.fromisoformat(server.new_session(None)["created_at"][:10])
    assert server.http.get(path, params={"created_after": day}).json()["data"]
    assert not server.http.get(path, params={"created_after": day + timedelta(2)}).json()["data"]
    assert not server.http.get(path, params={"created_before": day - timedelta(1)}).json()["data"]

    dates = "", "20270103", "1798761600", "1.5", "2027-02-30", "03/01/2027", "2027-01-03T10:00"
    queries = [f"created_{end}={text}" for text in dates for end in ("after", "before")]
    filters = "subject", "reference", "search", "profile_id", "state", "cursor"
    queries += [f"{name}={blank}" for name in filters for blank in ("", "%20")]
    queries += ["limit=1&limit=2", "created_after=0001-01-01T00:00:00%2B05:00"]
    for query in queries:
        error = server.http.get(f"{path}?{query}").json()["error"]
        assert error["code"] == "invalid_request"
        assert error["message"].startswith(f"The parameter `{query.partition('=')[0]}` ")


def test_a_faulty_request_gets_a_sentence_that_names_the_field(server):
    sentences = {
        '{"reference": 7}': "The field `reference` must be text.",
        '{"expires_in": 9999999}': "The field `expires_in` must be at most 2592000.",
        '{"liveness": "none"}': "The field `liveness` must be 'challenge' or 'attested'.",
        '{"metadata": {"{a}": 1}}': "The field `metadata.{a}` must be text.",
        json.dumps({"metadata": {"k" * 41: ""}}): "A key of the field `metadata` is too long",
        '{"profile": "x"}': "The field `profile` is not one that this request takes.",
        "[]": "The request's body must be a JSON object.",
        "{": "The request's body is not valid JSON.",
    }
    for body, sentence in sentences.items():
        assert sentence in server.http.post("/v1/sessions", content=body).json()["error"]["message"]
