"""Links, headers, ports and relays, as the settings for a public host make them."""

import re
import subprocess
import time
from contextlib import ExitStack

import pytest

from cli.doctor import network
from common.errors import MienError
from server.settings import load_settings
from server.sources.webrtc import ice
from server.sources.webrtc.ice import MediaPorts
from tests.server.fixtures.calling import make_offer, post_offer
from tests.support import Mien, bearer, code_of

PUBLIC = "https://mien.example"
OVER_TLS = {"X-Forwarded-Proto": "https"}
RELAYS = "turn:relay.example:3478", "turn:relay.example:3478?transport=tcp"


@pytest.fixture(scope="module")
def port():
    with ExitStack() as stack:
        [number] = {stack.enter_context(x).getsockname()[1] for x in MediaPorts().take()}
    return number


@pytest.fixture(scope="module")
def public(tmp_path_factory, models, port):
    """Its addresses are only ever told: nothing here sends to them."""
    settings = {
        "MIEN_PUBLIC_URL": f"{PUBLIC}:443/",
        "MIEN_ALLOWED_ORIGINS": f"{PUBLIC},https://shop.example",
        "MIEN_PUBLIC_ADDRESSES": "203.0.113.10",
        "MIEN_MEDIA_PORTS": f"{port}-{port}",
        "MIEN_TURN_URLS": ",".join(RELAYS),
        "MIEN_TURN_SECRET": "a secret that is long enough",
    }
    home = tmp_path_factory.mktemp("public") / "home"
    home.mkdir()
    with Mien(home, **settings).serve() as running:
        yield running


def origins_of_links(server, **headers):
    session = server.http.post("/v1/sessions", json={"profile_id": None}, headers=headers).json()
    invitation = server.http.post("/v1/enrolments", json={"name": "x"}, headers=headers).json()
    redirect = server.http.get("/v1/sessions/", headers=headers).headers["Location"]
    links = session["caller_url"], session["viewer_url"], invitation["url"], redirect
    return {re.match(r"https?://[^/]+", link)[0] for link in links}


def test_links_name_the_public_url_whatever_the_request_says(public):
    assert origins_of_links(public, Host="evil.example", **OVER_TLS) == {PUBLIC}
    assert f"{PUBLIC}/#key=" in public.log.read_text()
    headers = public.http.get("/call").headers
    assert "max-age" in headers["Strict-Transport-Security"]
    assert "camera=(self)" in headers["Permissions-Policy"]


@pytest.mark.slow
def test_a_public_service_with_its_own_key_puts_none_in_its_log(tmp_path, models):
    mien = Mien(tmp_path, MIEN_PUBLIC_URL=PUBLIC, MIEN_API_KEY="the operator's own key, and long")
    command = [mien.program, "serve", "--port", "0"]
    with subprocess.Popen(command, env=mien.environment, stdout=subprocess.PIPE, text=True) as run:
        printed = next(line for line in run.stdout if "is running" in line)
        run.terminate()
        printed += run.stdout.read()
    assert PUBLIC in printed and "#key=" not in printed


@pytest.mark.slow
def test_without_one_only_a_trusted_proxy_or_a_tunnel_names_the_host(tmp_path, models):
    (home := tmp_path / "home").mkdir()
    with Mien(home, MIEN_TRUSTED_PROXIES="127.0.0.1").serve() as server:
        assert origins_of_links(server, Host="evil.example") == {server.url}
        assert origins_of_links(server, Host="localhost:9000") == {"http://localhost:9000"}
        assert origins_of_links(server, Host="mien.example", **OVER_TLS) == {PUBLIC}
        assert "Strict-Transport-Security" not in server.http.get("/call").headers
    with Mien(home, MIEN_TRUSTED_PROXIES="10.0.0.0/8").serve() as server:
        assert origins_of_links(server, Host="evil.example", **OVER_TLS) == {server.url}


def test_a_call_takes_a_port_of_the_range_until_it_ends(public, port):
    first, second = (public.new_session(None) for _ in range(2))
    offer = make_offer("audio", "video")
    for session in (first, second):
        token = bearer(session["caller_token"])
        public.http.post(f"/v1/sessions/{session['id']}/consent", headers=token)
    answer = post_offer(public, first, offer, Origin=PUBLIC)  # our own page, so not foreign
    assert answer.status_code == 201, answer.text
    assert set(re.findall(r"a=candidate:.* (\S+ \d+) typ", answer.text)) == {f"203.0.113.10 {port}"}
    assert ice.best_turn_server(answer.headers["Link"])[0].urls == RELAYS[1]

    refusal = post_offer(public, second, offer)
    assert (refusal.status_code, code_of(refusal)) == (503, "server_full")
    assert "MIEN_MEDIA_PORTS" in refusal.text and "Retry-After" in refusal.headers
    assert f"{second['id']} was refused" in public.log.read_text()
    public.http.delete(answer.headers["Location"], headers=bearer(first["caller_token"]))
    assert post_offer(public, second, offer).status_code == 201


def test_relays_are_lent_briefly_and_only_to_an_open_session(public):
    session = public.new_session(None)
    path = f"/v1/sessions/{session['id']}"
    token = bearer(session["caller_token"])
    shop = {"Origin": "https://shop.example"}
    offered = public.http.options(f"{path}/whip", headers=token | shop)
    assert "Link" in offered.headers["Access-Control-Expose-Headers"]
    as_mediamtx_reads = r'<(.+?)>; rel="ice-server"; [^<]+; credential-type="password"'
    lines = offered.headers.get_list("Link")
    assert [re.fullmatch(as_mediamtx_reads, line)[1] for line in lines] == list(RELAYS)
    expiry, user = ice.best_turn_server(offered.headers["Link"])[0].username.split(":")
    assert user == session["id"] and 0 < int(expiry) - time.time() <= ice.TURN_CREDENTIAL_SECONDS

    asks = {"Access-Control-Request-Method": "OPTIONS", **shop}
    preflight = public.http.options(f"{path}/whip", headers=asks)
    assert preflight.status_code == 200 and "Link" not in preflight.headers
    public.http.post(f"{path}/cancel")
    assert code_of(public.http.options(f"{path}/whip", headers=token)) == "session_ended"


def test_a_port_that_another_program_holds_is_passed_over():
    with ExitStack() as stack:
        held = [stack.enter_context(x) for x in MediaPorts().take()]
        port = held[0].getsockname()[1]
        with pytest.raises(MienError, match="in use"):
            MediaPorts(range(port, port + 1)).take()
        for _ in range(20):
            taken = MediaPorts(range(port - 3, port + 1)).take()
            assert len({x.getsockname()[1] for x in taken} - {port}) == 1
            for opened in taken:
                opened.close()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("public_url", "mien.example"),
        ("public_url", "https://example.com/mien"),
        ("public_addresses", "mien.example"),
        ("public_addresses", "0.0.0.0"),
        ("trusted_proxies", "*"),
        ("media_ports", "50000"),
        ("media_ports", "50099-50000"),
        ("media_ports", "60000-70000"),
        ("turn_urls", "turn:user:password@relay.example"),
        ("turn_urls", "turns:relay.example?transport=udp"),
        ("turn_urls", "turn:relay.example:99999"),
        ("turn_secret", "short"),
    ],
)
def test_a_setting_that_cannot_work_is_refused_by_name(monkeypatch, name, value):
    monkeypatch.setenv(f"MIEN_{name.upper()}", value)
    with pytest.raises(MienError, match=f"MIEN_{name.upper()}") as refusal:
        load_settings()
    assert "password" not in str(refusal.value)


def test_a_relay_needs_its_secret():
    with pytest.raises(MienError, match="MIEN_TURN_SECRET"):
        load_settings(turn_urls=RELAYS[0])


@pytest.mark.parametrize(
    ("settings", "part", "code"),
    [
        ({"host": "0.0.0.0"}, "Public URL", "plain_http"),
        ({"public_url": "http://mien.example"}, "Public URL", "plain_http"),
        (
            {"public_url": "https://203.0.113.10", "public_addresses": "10.0.0.5"},
            "Media",
            "private_address",
        ),
        ({"media_ports": "20000-20019", "max_calls": 6}, "Media", "too_few_ports"),
    ],
)
def test_the_doctor_sees_from_the_settings_alone_that_calls_will_fail(settings, part, code):
    with pytest.raises(MienError) as fault:
        network.examinations(load_settings(**settings))[part]()
    assert fault.value.code == code
