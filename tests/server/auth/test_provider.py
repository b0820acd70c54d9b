"""Signing in through a provider whose answers the test chooses. A real one is in tests/client."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from fastapi.testclient import TestClient
from joserfc import jwt
from joserfc.jwk import ECKey, OctKey

from server.app import create_app
from server.settings import load_settings
from tests.support import bearer, code_of, refused_with

KEY = ECKey.generate_key(parameters={"kid": "1"})
SECRET = "the secret of the client, which is long enough"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answer = self.server.answers.get(self.path)
        self.send_response_only(200 if answer else 502)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode() if answer else b"<html>")

    do_POST = do_GET


@pytest.fixture(scope="module")
def provider():
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server,
        pytest.MonkeyPatch.context() as m,
    ):
        m.setenv("NO_PROXY", "127.0.0.1")
        server.url = url = f"http://127.0.0.1:{server.server_port}"
        ends = {f"{x}_endpoint": f"{url}/{x}" for x in ("authorization", "token", "userinfo")}
        server.answers = {
            "/.well-known/openid-configuration": {
                "issuer": url,
                "jwks_uri": f"{url}/keys",
                "id_token_signing_alg_values_supported": ["ES256"],
                **ends,
            },
            "/keys": {"keys": [KEY.as_dict(private=False)]},
        }
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def http(provider, tmp_path_factory, loaded_models):
    settings = load_settings(
        home=tmp_path_factory.mktemp("home"),
        oidc_issuer=provider.url,
        oidc_client_id="mien",
        oidc_client_secret=SECRET,
        oidc_role_claim="realm.roles",
        oidc_agents="Help desk, Branch staff",
    )
    with TestClient(create_app(settings, loaded_models)) as client:
        yield client


@pytest.fixture
def sign_in(http, provider):
    def finish(roles=("mien-admin",), key=KEY, answer=None, userinfo=None, **claims):
        begun = http.post("/v1/sign-in/oidc/begin").json()
        asked = httpx.URL(begun["url"]).params
        assert asked["code_challenge_method"] == "S256" and begun["verifier"] not in begun["url"]
        at = int(time.time())
        claims = {
            **{"iss": provider.url, "aud": "mien", "sub": "7", "iat": at, "exp": at + 60},
            **{"nonce": asked["nonce"], "email": "desk@bank.example", "realm": {"roles": roles}},
            **claims,
        }
        header = {"alg": "ES256" if key.key_type == "EC" else "HS256", "kid": "1"}
        token = {"access_token": "a", "token_type": "Bearer"}
        provider.answers["/token"] = {**token, "id_token": jwt.encode(header, claims, key)}
        provider.answers["/userinfo"] = userinfo or {"sub": "7"}
        body = {"code": "c", "state": asked["state"], "verifier": begun["verifier"]}
        return http.post("/v1/sign-in/oidc/finish", json=body | (answer or {}))

    return finish


def me(http, signed_in):
    return http.get("/v1/me", headers=bearer(signed_in.json()["key"])).json()


def test_the_highest_role_in_the_claim_counts(http, sign_in):
    name = "desk@bank.example (single sign-on)"
    assert me(http, sign_in(["mien-reviewer", "Branch staff"])) == {"role": "agent", "name": name}
    assert me(http, sign_in("mien-reviewer", email=None))["name"] == "7 (single sign-on)"
    for roles in ([], ["admin"], ["mien-agent"], "Help", {"mien-admin": 1}, [["mien-admin"]]):
        assert code_of(sign_in(roles)) == "forbidden"


@pytest.mark.parametrize(
    "fault",
    [
        {"aud": "another client"},
        {"iss": "https://elsewhere.example"},
        {"nonce": "of another sign-in"},
        {"exp": 1},
        {"key": ECKey.generate_key()},
        {"key": OctKey.import_key(SECRET)},
        {"answer": {"state": "of another tab"}},
        {"answer": {"verifier": "of another tab"}},
        {"email": None, "userinfo": {"sub": "8", "email": "someone@bank.example"}},
    ],
)
def test_an_answer_that_is_not_for_this_sign_in_is_refused(sign_in, fault):
    assert code_of(sign_in(**fault)) == "sign_in_failed"


def test_a_provider_that_is_down_is_named_as_the_cause(sign_in, provider, monkeypatch):
    monkeypatch.setattr(Handler, "do_POST", lambda self: self.send_error(502))
    monkeypatch.setattr(Handler, "log_message", lambda *_: None)
    assert code_of(sign_in()) == "provider_unreachable"


def test_signing_out_ends_the_key_and_leaves_its_links(http, sign_in):
    admin = bearer(sign_in().json()["key"])
    session = http.post("/v1/sessions", json={}, headers=admin).json()
    program = bearer(http.post("/v1/keys", json={"name": "crm"}, headers=admin).json()["key"])
    taken = http.post("/v1/keys", json={"name": "x (single sign-on)"}, headers=admin)
    assert code_of(taken) == "name_taken"
    for headers, status in ((admin, 401), (program, 200)):
        http.post("/v1/sign-out", headers=headers).raise_for_status()
        assert http.get("/v1/me", headers=headers).status_code == status
    assert http.get(
        f"/v1/sessions/{session['id']}", headers=bearer(session["agent_token"])
    ).is_success


@pytest.mark.parametrize(
    "wrong",
    [
        {"oidc_issuer": "https://id.example"},
        {"oidc_issuer": "http://id.example", "oidc_client_id": "m"},
    ],
)
def test_a_provider_needs_tls_and_a_client_id(wrong):
    with refused_with("invalid_setting"):
        load_settings(**wrong)
