"""The example app and the element on another origin, against a real server."""

import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect

from tests.client.fixtures.camera import new_page
from tests.client.fixtures.script import RECORD
from tests.support import Mien

EXAMPLE = Path(__file__).parents[3] / "docs/example/app.py"
STRANGE = {"Origin": "https://other.example"}
ADD_POLICY = """addEventListener("DOMContentLoaded", () => {
  const policy = { httpEquiv: "Content-Security-Policy", content: %s };
  document.head.append(Object.assign(document.createElement("meta"), policy));
})"""


@pytest.fixture(scope="module")
def port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture(scope="module")
def server(enrolled_home, tmp_path_factory, port):
    home = shutil.copytree(enrolled_home, tmp_path_factory.mktemp("origins") / "home")
    with Mien(home, MIEN_ALLOWED_ORIGINS=f"http://127.0.0.1:{port}").serve() as running:
        yield running


@contextmanager
def example(server, port=0, **variables):
    with subprocess.Popen(
        [sys.executable, EXAMPLE, server.profile("owner")["id"], str(port)],
        env={**os.environ, "MIEN_URL": server.url, "MIEN_API_KEY": server.key, **variables},
        stdout=subprocess.PIPE,
        text=True,
    ) as app:
        try:
            yield app.stdout.readline().split()[-1]
        finally:
            app.terminate()


@pytest.fixture
def page(browser):
    with new_page(browser) as page:
        page.add_init_script(RECORD)
        yield page


def errors(page):
    return [event["detail"] for event in page.evaluate("seen") if event["type"] == "mien-error"]


def test_an_origin_that_is_not_allowed_is_named_with_the_setting(server, page):
    with example(server) as address:
        page.goto(address)
        for place in ("#problem", "mien-overlay #error"):
            expect(page.locator(place)).to_contain_text("MIEN_ALLOWED_ORIGINS")
        expect(page.locator("form")).to_be_hidden()
    [error] = errors(page)
    assert error["code"] == "origin_not_allowed"
    assert address in error["message"]


def test_only_the_scripts_are_open_to_such_an_origin(server):
    def is_open(path):
        return "Access-Control-Allow-Origin" in server.http.get(path, headers=STRANGE).headers

    assert is_open("/static/mien-overlay.js")
    assert not any(map(is_open, ("/v1/sessions", "/v1/profiles", "/healthz", "/metrics", "/")))
    asking = {**STRANGE, "Access-Control-Request-Method": "GET"}
    assert httpx.options(f"{server.url}/v1/sessions", headers=asking).status_code == 400


@pytest.mark.parametrize("allowed", ["", "{url}"], ids=["requests", "socket"])
def test_a_policy_that_blocks_the_server_is_named(server, browser, port, allowed):
    policy = f"connect-src 'self' {allowed.format(url=server.url)}"
    with example(server, port) as address, closing(browser.new_page()) as page:
        page.add_init_script(ADD_POLICY % json.dumps(policy))
        page.goto(address)
        expect(page.locator("#problem")).to_contain_text("connect-src")


def test_the_example_sends_nothing_before_the_caller_agrees_to_what_it_shows(server, page, port):
    with example(server, port) as address:
        page.goto(address)
        page.get_by_role("button", name="Start").click()
        path = f"/v1/sessions/{page.locator('mien-overlay').get_attribute('session')}"
        session = server.http.get(path).json()
        assert (session["consent"]["via"], session["liveness"]) == ("enrolment", "attested")
        assert page.evaluate("opened.length") == 0
        shown = page.locator("blockquote").inner_text()

        page.get_by_label("The caller agrees").check()
        page.evaluate("window.refusal = 'NotAllowedError'")
        page.get_by_role("button", name="Start").click()
        expect(page.locator("#problem")).to_contain_text("camera")
        consent = server.http.get(path).json()["consent"]
        assert (consent["via"], consent["statement"]) == ("caller", shown)


def test_the_example_shows_why_it_has_no_session(server, page, port):
    for variables, words in [
        ({"MIEN_API_KEY": "wrong"}, "API key"),
        ({"MIEN_URL": f"http://127.0.0.1:{port}"}, f"127.0.0.1:{port}"),
    ]:
        with example(server, **variables) as address:
            page.goto(address)
            expect(page.locator("#problem")).to_contain_text(words)
