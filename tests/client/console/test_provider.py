"""Staff sign in to the console through a real provider, the npm package `oidc-provider`."""

import shutil
import socket
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.client.fixtures.camera import new_page
from tests.support import Mien

pytestmark = pytest.mark.slow

PROGRAM = Path(__file__).parents[1] / "fixtures" / "provider.cjs"


@pytest.fixture(scope="module")
def server(enrolled_home, tmp_path_factory, pytestconfig):
    installed = pytestconfig.rootpath / "build" / "provider"
    if not (installed / "node_modules").is_dir():
        pytest.skip("needs `make build/provider/.installed`")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    home = shutil.copytree(enrolled_home, tmp_path_factory.mktemp("server") / "home")
    client = {"MIEN_OIDC_CLIENT_ID": "mien", "MIEN_OIDC_CLIENT_SECRET": "secret"}
    with Mien(home).serve(MIEN_OIDC_ISSUER=f"http://localhost:{port}", **client) as running:
        command = ["node", PROGRAM, installed, str(port), f"{running.url}/"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as provider:
            assert "ready\n" in provider.stdout
            yield running
            provider.kill()


def sign_in(page, address, name):
    page.route("https://**", lambda route: route.abort())  # the provider's page wants a font
    page.goto(address)
    page.get_by_role("button", name="Continue to sign in").click()
    page.locator("[name=login]").fill(name)
    page.locator("[name=password]").fill("any")
    page.get_by_role("button", name="Sign-in").click()
    page.get_by_role("button", name="Continue", exact=True).click()


def test_a_reviewer_comes_back_to_the_page_that_they_asked_for(browser, server):
    with new_page(browser) as page:
        sign_in(page, f"{server.url}/#/review", "mien-reviewer")
        expect(page.locator("h1")).to_have_text("Review")
        expect(page.locator(".account")).to_contain_text("mien-reviewer@bank.example")
        expect(page.get_by_role("link", name="Try a call")).to_have_count(0)
        assert page.url == f"{server.url}/#/review"
        page.get_by_role("button", name="Sign out").click()
        expect(page.locator("h1")).to_have_text("Sign in")
    assert not [key for key in server.http.get("/v1/keys").json()["data"] if "@" in key["name"]]
    [entry, *_] = server.http.get("/v1/audit").json()["data"]
    assert entry["action"] == "key.sign_in.reviewer"


def test_someone_without_a_role_is_told_so(browser, server):
    with new_page(browser) as page:
        sign_in(page, server.url, "canteen")
        expect(page.get_by_role("alert").first).to_contain_text("has no role in mien")
