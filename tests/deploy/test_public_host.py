"""Real calls to the committed proxy and TURN configurations, through two NATs."""

import asyncio
import json
import re
import time
from contextlib import contextmanager

import pytest
from aioice import stun
from aioice.turn import TurnClientUdpProtocol
from playwright.sync_api import expect, sync_playwright

from cli.doctor import network
from common.errors import MienError
from server.settings import load_settings
from server.sources.webrtc import ice
from streaming.synthetic import OWNER
from tests.client.fixtures.camera import browser_filming, new_page
from tests.deploy.internet import ADDRESSES, GATEWAY, HOST_IP, PUBLIC_IP, Internet
from tests.fixtures.hosts import Network
from tests.support import wait_for

pytestmark = pytest.mark.slow

URL = f"https://{PUBLIC_IP}"
UDP = "meta l4proto udp"
RECORD_PEERS = """window.peers = [];
window.RTCPeerConnection = class extends RTCPeerConnection {
  constructor(...options) { super(...options); peers.push(this); }
};"""
PATHS = """Promise.all(peers.filter((x) => x.connectionState === "connected").map(async (x) => {
  const stats = await x.getStats();
  const transport = [...stats.values()].find(({ type }) => type === "transport");
  const pair = stats.get(transport.selectedCandidatePairId);
  return stats.get(pair.localCandidateId).relayProtocol ?? "direct";
}))"""
PATIENT = {"timeout": 60_000}


@pytest.fixture
def internet(tmp_path):
    with Network() as network:
        made = Internet(network, tmp_path)
        with made.proxy():
            yield made


@pytest.fixture
def serve(internet, mien):
    @contextmanager
    def start(**changes):
        settings = internet.settings() | {"MIEN_CHECKS_OFF": "replay"} | changes
        with (
            internet.containers["mien"].entered(),
            mien.serve(host="0.0.0.0", port=8000, **settings) as server,
        ):
            yield server

    return start


@pytest.fixture
def page(internet, chromium_path, clip, tmp_path):
    with (
        internet.caller.entered(),
        sync_playwright() as playwright,
        browser_filming(playwright.chromium, chromium_path, clip(OWNER, 7), tmp_path) as browser,
        new_page(browser, ignore_https_errors=True) as opened,
    ):
        opened.add_init_script(RECORD_PEERS)
        yield opened


def join(page, session):
    response = page.goto(session["caller_url"])
    page.get_by_role("button", name="Agree and continue").click()
    page.get_by_role("button", name="Join the call").click()
    return response


def until_scored(page, server, session, beyond=0):
    """Gives the session's seconds of speech, once they have grown and the page says all is well."""

    def speech():
        page.wait_for_timeout(400)
        found = server.http.get(f"/v1/sessions/{session['id']}").json()
        return found["speech_seconds"] > beyond + 3 and found["speech_seconds"]

    seconds = wait_for(speech)
    expect(page.locator("#status")).to_have_text("Connected.", **PATIENT)
    wait_for(lambda: len(page.evaluate(PATHS)) == 2)  # the agent's voice has a line too
    return seconds


def diagnose(internet, monkeypatch, **changes):
    """The doctor's faults, by part."""
    for name, value in (internet.settings() | changes).items():
        monkeypatch.setenv(name, value)
    faults = {}
    with internet.containers["mien"].entered():
        for part, examine in network.examinations(load_settings()).items():
            try:
                examine()
            except MienError as error:
                faults[part] = str(error)
    return faults


def test_a_file_is_scored_from_behind_nat_and_without_udp(internet, serve, mien, owner_call):
    def call(expect):
        variables = {"MIEN_API_KEY": server.key, "SSL_CERT_FILE": str(internet.certificate)}
        with internet.caller.entered():
            arguments = "call", "owner", owner_call, "--url", URL, "--json"
            done = mien.run(*arguments, expect=expect, **variables)
        return [json.loads(line) for line in done.stdout.splitlines()]

    with serve() as server:
        assert call(expect=0)[-1]["verdict"] == "genuine"  # with no TURN server running
        with internet.blocking(UDP):
            assert call(expect=2)[-1]["error"]["code"] == "media_blocked"
            with internet.turn():
                assert call(expect=0)[-1]["verdict"] == "genuine"
        assert (
            len(re.findall(f"nothing arrived at UDP {PUBLIC_IP}:200", server.log.read_text())) == 1
        )


def test_a_browser_goes_on_through_an_outage_a_new_network_and_a_dead_server(internet, serve, page):
    with internet.turn():
        with serve() as server:
            session = server.new_session()
            assert session["caller_url"].startswith(f"{URL}/call#")
            assert "max-age" in join(page, session).headers["strict-transport-security"]
            speech = until_scored(page, server, session)
            assert set(page.evaluate(PATHS)) == {"direct"}
            assert ADDRESSES["mien"] not in page.evaluate("peers[0].remoteDescription.sdp")

            with internet.blocking("meta l4proto { tcp, udp }"):
                page.wait_for_timeout(5000)
            speech = until_scored(page, server, session, speech)
            assert page.evaluate("peers[0].connectionState") == "connected"

            with internet.blocking(UDP):
                internet.move_the_caller()
                expect(page.locator("#error")).to_contain_text("Reconnecting", **PATIENT)
                speech = until_scored(page, server, session, speech)
                assert set(page.evaluate(PATHS)) == {"tcp"}
            server.kill()
        expect(page.locator("#error")).to_contain_text("Reconnecting", **PATIENT)
        with serve() as server:
            until_scored(page, server, session, speech)
            server.http.post(f"/v1/sessions/{session['id']}/complete")
            expect(page.locator("h1")).to_have_text("The call has ended", **PATIENT)


def test_a_browser_goes_by_the_socket_where_only_https_gets_through(internet, serve, page):
    with serve() as server, internet.blocking(UDP):
        join(page, session := server.new_session())
        path = f"/v1/sessions/{session['id']}"
        wait_for(lambda: server.http.get(path).json()["verdict"] == "genuine")
        expect(page.get_by_text("blocks the agent's voice")).to_be_visible(**PATIENT)


def test_a_browser_that_cannot_connect_is_told_why(internet, serve, page):
    page.add_init_script("delete window.VideoEncoder")  # so that it has no other way
    with serve() as server, internet.blocking(UDP):
        join(page, session := server.new_session())
        expect(page.get_by_text("try another network")).to_be_visible(**PATIENT)
        wait_for(lambda: f"{session['id']} did not connect" in server.log.read_text())
        with internet.turn(lambda text: text.replace("auth-secret=", "auth-secret=other")):
            page.get_by_role("button", name="Try again").click()
            page.get_by_role("button", name="Join the call").click()
            expect(page.get_by_text("relay turned them down")).to_be_visible(**PATIENT)


def test_the_doctor_finds_each_fault_and_no_other(internet, serve, monkeypatch):
    def faults(**changes):
        return diagnose(internet, monkeypatch, **changes)

    def of_both_relays(found, words):
        return found.keys() == {"TURN 1", "TURN 2"} and all(words in x for x in found.values())

    with internet.turn():
        assert "HTTP 502" in faults().pop("Public URL")
    with serve():
        assert of_both_relays(faults(), "cannot be reached")
        with internet.turn():
            assert faults() == {}
            assert "CERTIFICATE_VERIFY_FAILED" in faults(SSL_CERT_FILE="/dev/null")["Public URL"]
            assert of_both_relays(faults(MIEN_TURN_SECRET="another secret, as long"), "refuses")
            assert "MIEN_PUBLIC_ADDRESSES" in faults(MIEN_PUBLIC_ADDRESSES="")["Media"]
            assert of_both_relays(faults(MIEN_PUBLIC_ADDRESSES="198.51.100.7"), "allowed-peer-ip")
            with monkeypatch.context() as late:
                late.setattr(time, "time", lambda now=time.time: now() - 3600)
                assert of_both_relays(faults(), "clock")
        # A TURN server elsewhere, whose packets come in by the public address.
        elsewhere = f"allowed-peer-ip={PUBLIC_IP}"
        with internet.turn(lambda text: re.sub("external-ip=.*", elsewhere, text)):
            assert faults() == {}
            with internet.blocking("udp dport 20000-20099", at=internet.cloud):
                assert of_both_relays(faults(), "does not arrive")


def test_the_relay_reaches_only_mien_and_outlasts_its_credentials(internet):
    settings = load_settings(
        turn_urls=f"turn:{PUBLIC_IP}", turn_secret=internet.settings()["MIEN_TURN_SECRET"]
    )
    [relay] = ice.turn_servers(settings, "test", seconds=3)
    server = (PUBLIC_IP, 3478)

    async def allocate():
        _, client = await asyncio.get_running_loop().create_datagram_endpoint(
            lambda: TurnClientUdpProtocol(server, relay.username, relay.credential, 600, 500),
            remote_addr=server,
        )
        await client.connect()
        return client

    async def use():
        client = await allocate()
        await asyncio.sleep(5)  # the credentials expire, and the nonce too
        with pytest.raises(stun.TransactionFailed, match="401"):
            await allocate()
        await client.channel_bind(0x4000, (PUBLIC_IP, 20000))
        others = GATEWAY, HOST_IP, ADDRESSES["proxy"], ADDRESSES["turn"], "198.51.100.7"
        for address in (*others, f"::ffff:{GATEWAY}"):
            with pytest.raises(stun.TransactionFailed, match=r"403|443"):
                await client.channel_bind(0x4001, (address, 20000))
        await client.delete()

    with internet.turn(lambda text: f"{text}stale-nonce=2\n"), internet.caller.entered():
        asyncio.run(use())
