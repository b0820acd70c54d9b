"""The first key and the sign-in link, with a terminal and without."""

import os
import pty
import re
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from pydantic import SecretStr

from common.errors import MienError
from server.auth.credentials import Credentials
from tests.support import Mien, bearer

SECRET = re.compile(r"mien_[a-z]+_[\w-]{43,}")


@pytest.fixture(scope="module")
def server(tmp_path_factory, models):
    """A first start, whose output goes to a file that rich takes for a terminal."""
    home = tmp_path_factory.mktemp("first") / "home"
    home.mkdir()
    (home / "api.key").touch(mode=0o644)
    with Mien(home).serve(FORCE_COLOR="1", NO_COLOR="1", TERM="dumb") as running:
        yield running


def new_link(server):
    port = str(httpx.URL(server.url).port)
    return server.mien.run("sign-in", expect=0, MIEN_PORT=port).stdout.split()[-1]


def status_of(server, secret, route="GET /v1/me"):
    return server.http.request(*route.split(), headers=bearer(secret)).status_code


def test_a_log_gets_no_secret_that_lasts_and_the_key_is_in_a_private_file(server):
    [code] = SECRET.findall(server.log.read_text())  # which the test's server has used up
    assert status_of(server, code) == status_of(server, code, "POST /v1/sign-in") == 401

    file = server.mien.home / "api.key"
    assert str(file) in server.log.read_text()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    me = server.http.get("/v1/me", headers=bearer(file.read_text().strip())).json()
    assert me == {"role": "admin", "name": "first key"}


def test_a_link_is_used_up_by_the_first_click_and_not_by_a_preview(server, chromium_path):
    from playwright.sync_api import expect, sync_playwright

    link = new_link(server)
    assert status_of(server, SECRET.search(link)[0]) == 403  # it is no key
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium_path)
        preview = browser.new_page()
        operator = browser.new_page()
        for page in (preview, operator):
            page.goto(link)
            expect(page.get_by_text("It works once")).to_be_visible(timeout=60_000)
            assert "key" not in page.url
        operator.get_by_role("button", name="Sign in").click()
        expect(operator.get_by_text("the operator")).to_be_visible(timeout=60_000)
        preview.get_by_role("button", name="Sign in").click()
        expect(preview.get_by_text("was used already")).to_be_visible(timeout=60_000)

        operator.goto(link)  # a link that is used up signs nobody out
        operator.get_by_role("button", name="Sign in").click()
        expect(operator.get_by_text("the operator")).to_be_visible(timeout=60_000)


@pytest.mark.parametrize("services", ["sqlite", "postgresql"], indirect=True)
def test_of_parallel_uses_one_succeeds(services):
    code = services.credentials.authorise(services.credentials.issue_code(), ["sign_in"], None)

    def use(_):
        try:
            return services.credentials.sign_in(code)[0]
        except MienError as error:
            return error.code

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(use, range(8))).count("unauthorized") == 7
    assert [key.name for key in services.credentials.valid_keys()] == ["the operator"]


def test_an_unused_link_expires(services, travel):
    code = services.credentials.issue_code()
    travel(minutes=15)
    with pytest.raises(MienError, match="expired"):
        services.credentials.authorise(code, ["sign_in"], None)


def test_a_terminal_is_shown_the_key_and_a_lasting_link(mien, services):
    ours, theirs = pty.openpty()
    command = [mien.program, "serve", "--port", "0"]
    with subprocess.Popen(command, env=mien.environment, stdout=theirs) as serving:
        os.close(theirs)
        try:
            with os.fdopen(ours) as terminal:
                secrets = filter(None, map(SECRET.search, terminal))
                shown = [next(secrets)[0], next(secrets)[0]]
        finally:
            serving.kill()
    names = [services.credentials.authorise(x, ["admin"], None).name for x in shown]
    assert names == ["first key", "the operator"]
    assert not (mien.home / "api.key").exists()


def test_the_first_key_is_made_once_and_a_configured_one_replaces_it(services):
    own = services.credentials
    first = own.issue_first_key("test")
    configured = Credentials(services.database, SecretStr("chosen-by-the-operator"))
    assert configured.authorise("chosen-by-the-operator", ["admin"], None)
    with pytest.raises(MienError):
        configured.authorise(first, ["admin"], None)
    own.revoke(own.authorise(first, ["admin"], None).id)
    assert own.issue_first_key("test") is None
