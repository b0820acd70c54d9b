"""Every route, with every kind of credential."""

import json

import httpx
import pytest
from websockets import ConnectionClosed

from tests.support import Mien, bearer

ADMITTED = {
    "POST /v1/profiles": {"key"},
    "GET /v1/profiles": {"key"},
    "GET /v1/profiles/{profile_id}": {"key"},
    "DELETE /v1/profiles/{profile_id}": {"key"},
    "POST /v1/sessions": {"key"},
    "GET /v1/sessions/{session_id}": {"key", "caller", "viewer"},
    "POST /v1/sessions/{session_id}/tokens": {"key"},
    "POST /v1/sessions/{session_id}/complete": {"key", "viewer"},
    "POST /v1/sessions/{session_id}/whip": {"caller"},
    "DELETE /v1/sessions/{session_id}/whip/{call_id}": {"caller"},
}


def test_the_table_covers_every_route(server):
    paths = httpx.get(f"{server.url}/openapi.json").json()["paths"]
    routes = {f"{method.upper()} {path}" for path in paths for method in paths[path]}
    assert routes == {*ADMITTED, "GET /healthz", "GET /readyz"}


@pytest.mark.parametrize("route", ADMITTED)
def test_a_route_admits_its_roles_and_no_other(server, route):
    session, other = server.new_session(), server.new_session()
    method, path = route.format(session_id=session["id"], profile_id="x", call_id="x").split()
    secrets = {
        "caller": session["caller_token"],
        "viewer": session["viewer_token"],
        "another caller": other["caller_token"],
        "another viewer": other["viewer_token"],
        "key": server.key,
    }
    for headers in ({}, bearer("wrong")):
        response = httpx.request(method, f"{server.url}{path}?token={server.key}", headers=headers)
        assert (response.status_code, response.json()["error"]["code"]) == (401, "unauthorized")
    for role, secret in secrets.items():
        status = server.http.request(method, path, headers=bearer(secret)).status_code
        assert status not in (401, 500)
        assert (status != 403) == (role in ADMITTED[route]), role


def test_the_socket_refuses_wrong_tokens(server):
    session, other = server.new_session(), server.new_session()
    for token, code in (("wrong", 4401), (None, 4401), (other["viewer_token"], 4403)):
        with server.subscribe(session["id"], token) as socket:
            assert "error" in json.loads(socket.recv())
            with pytest.raises(ConnectionClosed) as closed:
                socket.recv()
        assert closed.value.rcvd.code == code


def test_fresh_tokens_retire_the_old_ones(server):
    session = server.new_session()
    path = f"/v1/sessions/{session['id']}"
    fresh = server.http.post(f"{path}/tokens").json()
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


def test_the_first_key_is_shown_once_and_a_configured_one_replaces_it(mien):
    def status(server, key):
        return server.http.get("/v1/profiles", headers=bearer(key)).status_code

    with mien.serve() as server:
        assert server.url.startswith("http://127.0.0.1:")
        first_key = server.log.read_text().split("once:")[1].split()[0]
    with mien.serve() as server:
        assert "API key" not in server.log.read_text()
        assert status(server, first_key) == 200
    with Mien(mien.home, MIEN_API_KEY="chosen-by-the-operator").serve() as server:
        assert (status(server, first_key), status(server, "chosen-by-the-operator")) == (401, 200)
