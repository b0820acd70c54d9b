"""The caller's page and the agent's, behind a load balancer, when their replica is killed."""

import socket
import threading
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer

import httpx
import pytest
from playwright.sync_api import sync_playwright

from streaming.synthetic import OWNER
from streaming.wording import NOT_CONNECTED
from tests.client.fixtures.camera import browser_filming, new_page
from tests.client.fixtures.script import expect_outcome
from tests.client.test_real_calls import LOUDNESS, PICTURE, click, wait_for_moving_video
from tests.server.fixtures.calling import complete
from tests.server.fixtures.replicas import replica
from tests.support import wait_for


def pump(source, sink):
    with suppress(OSError):
        while data := source.recv(65_536):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)


@contextmanager
def balancer(*servers):
    """Its URL. Each connection goes to the first of the servers that takes it."""

    class Connection(BaseRequestHandler):
        def handle(self):
            for url in (httpx.URL(server.url) for server in servers):
                with suppress(OSError), socket.create_connection((url.host, url.port)) as inner:
                    threading.Thread(target=pump, args=(inner, self.request), daemon=True).start()
                    return pump(self.request, inner)

    with ThreadingTCPServer(("127.0.0.1", 0), Connection) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{proxy.server_address[1]}"
        finally:
            proxy.shutdown()


@pytest.mark.slow
def test_both_pages_go_on_by_themselves(enrolled_on_postgres, chromium_path, clip, tmp_path):
    shared = enrolled_on_postgres()
    with (
        replica(tmp_path, shared) as doomed,
        replica(tmp_path, shared) as survivor,
        balancer(doomed, survivor) as url,
        sync_playwright() as playwright,
        browser_filming(playwright.chromium, chromium_path, clip(OWNER, 10), tmp_path) as browser,
        new_page(browser) as agent,
        new_page(browser) as caller,
    ):
        session = survivor.new_session()
        agent.goto(session["agent_url"].replace(survivor.url, url))
        caller.goto(session["caller_url"].replace(survivor.url, url))
        click(caller, "Agree and continue", "Join the call")
        wait_for_moving_video(agent)
        wait_for(lambda: agent.evaluate("scores.length") >= 4)

        doomed.kill()
        wait_for(lambda: agent.locator("mien-overlay video").evaluate(PICTURE) is None)
        before = agent.evaluate("scores.length")
        wait_for_moving_video(agent)
        click(agent, "Turn microphone on")
        wait_for(lambda: caller.locator("audio").evaluate(LOUDNESS) > 0.02)
        wait_for(lambda: agent.evaluate("scores.length") >= before + 8)
        verdict = complete(survivor, session)["verdict"]
        expect_outcome(caller, "completed")

        report = survivor.http.get(f"/v1/sessions/{session['id']}/report").json()["report"]
        assert sum(NOT_CONNECTED in x["message"] for x in report["timeline"]["flagged"]) == 1
        assert verdict != "suspect"
        assert len(report["timeline"]["scores"]) == agent.evaluate("scores.length")
