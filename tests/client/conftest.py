import pytest
from playwright.sync_api import expect, sync_playwright

from tests.client.fixtures.camera import launch, new_page
from tests.client.fixtures.script import PAGE_PATIENCE_MS, Script

expect.set_options(timeout=PAGE_PATIENCE_MS)


@pytest.fixture(scope="module")
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium


@pytest.fixture(scope="module")
def browser(chromium, chromium_path):
    """Its two cameras show a test pattern, and its microphones beep."""
    return launch(chromium, chromium_path)


@pytest.fixture
def script(browser):
    with new_page(browser) as page:
        yield Script(page)
        page.unroute_all(behavior="ignoreErrors")  # An offer may still be on its way.
