"""The overlay element alone, in Chromium, against a scripted server."""

import json
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import Browser, Page, Route, WebSocketRoute, expect, sync_playwright

import client

STATIC = Path(client.__file__).parent / "static"
ORIGIN = "http://localhost"  # Every request is intercepted, so nothing listens here.
CSP = "default-src 'self'; img-src 'self' data: blob:; media-src 'self' blob:"
PAGE = """<!doctype html><script type="module" src="/static/mien-overlay.js"></script>
<mien-overlay session="ses_1" token="secret"></mien-overlay>"""
RECORD_EVENTS = """
window.seen = [];
for (const type of ["mien-verdict", "mien-hint", "mien-error"]) {
  addEventListener(type, ({ detail }) => seen.push({ type, detail }));
}
"""


class Script:
    """Plays the server. Its clock is an hour behind the browser's, which must not matter."""

    def __init__(self, page: Page) -> None:
        self.page = page
        self.overlay = page.locator("mien-overlay")
        self.session: dict[str, Any] = {"id": "ses_1", "state": "live", "verdict": "inconclusive"}
        self.skew = timedelta(hours=-1)
        self.sockets: list[WebSocketRoute] = []
        self.greetings: list[Any] = []
        self.seq = 0
        page.add_init_script(RECORD_EVENTS)
        page.route("**/*", self._answer)
        page.route_web_socket("**/events*", self._accept)

    def open(self) -> None:
        self.page.goto(ORIGIN)
        self.wait_until(lambda: len(self.greetings) == 1)

    def send(self, kind: str, age: float = 0, **fields: Any) -> dict[str, Any]:
        self.seq += 1
        event = {"seq": self.seq, "type": kind, "at": self._time(age), **fields}
        self.sockets[-1].send(json.dumps(event))
        return event

    def score(self, verdict: str, age: float = 0, **fields: Any) -> dict[str, Any]:
        value = 0.93 if verdict == "genuine" else 0.07
        fields = {"score": value, "rolling": value, "checks": {"face_shape": "pass"}, **fields}
        return self.send("score", age, verdict=verdict, **fields)

    def seen(self, kind: str) -> list[dict[str, Any]]:
        return [event["detail"] for event in self.page.evaluate("seen") if event["type"] == kind]

    def wait_until(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + 10
        while not condition():
            assert time.monotonic() < deadline, "timed out"
            self.page.wait_for_timeout(20)

    def _time(self, age: float = 0) -> str:
        moment = datetime.now(UTC) + self.skew - timedelta(seconds=age)
        return moment.isoformat(timespec="milliseconds")

    def _answer(self, route: Route) -> None:
        path = urlsplit(route.request.url).path
        if path.startswith("/static/"):
            route.fulfill(path=STATIC / path.removeprefix("/static/"))
        elif path == "/v1/sessions/ses_1":
            route.fulfill(json={**self.session, "server_time": self._time()})
        else:
            headers = {"Content-Security-Policy": CSP}
            route.fulfill(body=PAGE, content_type="text/html", headers=headers)

    def _accept(self, socket: WebSocketRoute) -> None:
        self.sockets.append(socket)
        socket.on_message(lambda message: self.greetings.append(json.loads(message)))


@pytest.fixture(scope="module")
def browser(chromium_path: str) -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium_path)


@pytest.fixture
def script(browser: Browser) -> Iterator[Script]:
    page = browser.new_page()
    errors: list[str] = []
    page.on("pageerror", lambda error: errors.append(error.message))
    yield Script(page)
    page.close()
    assert not errors


def test_a_score_shows_then_expires(script: Script) -> None:
    script.open()
    event = script.score("genuine")
    expect(script.overlay).to_have_attribute("verdict", "genuine")
    expect(script.overlay.locator("#rolling")).to_have_text("0.93")
    expect(script.overlay).to_have_attribute("stale", "", timeout=10_000)
    expect(script.overlay).to_have_attribute("verdict", "inconclusive")
    assert script.seen("mien-verdict") == [event, {"type": "expired", "verdict": "inconclusive"}]


def test_replayed_events_never_look_fresh(script: Script) -> None:
    script.skew = timedelta(hours=1)  # By the browser's clock, these events are yet to come.
    script.session["verdict"] = "genuine"
    script.open()
    assert script.overlay.get_attribute("verdict") == "inconclusive"
    script.score("genuine", age=20)
    script.send("hint", age=19, code="no_speech", message="Speak up.", verdict="inconclusive")
    script.score("genuine", age=18)
    script.wait_until(lambda: any(event.get("seq") == 3 for event in script.seen("mien-verdict")))
    assert script.overlay.get_attribute("verdict") == "inconclusive"
    assert script.seen("mien-verdict")[-1]["type"] == "expired"
    assert script.seen("mien-hint") == []
    trace = script.overlay.locator("#trace").get_attribute("d") or ""
    assert trace.count("M") == 2, "the hint leaves a gap in the timeline"


def test_suspect_outlasts_expiry_and_later_scores(script: Script) -> None:
    script.open()
    script.score("suspect", age=10)
    expect(script.overlay).to_have_attribute("stale", "")
    expect(script.overlay).to_have_attribute("verdict", "suspect")
    script.score("genuine")
    expect(script.overlay.locator("#rolling")).to_have_text("0.93")
    assert script.overlay.get_attribute("verdict") == "suspect"


def test_a_completed_session_keeps_its_final_verdict(script: Script) -> None:
    script.session |= {"state": "completed", "verdict": "genuine"}
    script.open()
    script.send("state", age=90, state="live", verdict="inconclusive")
    script.score("genuine", age=80)
    expect(script.overlay.locator("#rolling")).to_have_text("0.93")
    assert script.overlay.get_attribute("verdict") == "genuine"
    assert script.overlay.get_attribute("stale") is None


def test_text_stays_text(script: Script) -> None:
    markup = "<img src=x><b>bold</b>"
    script.open()
    script.score("genuine", checks={markup: "pass", "eye_blink_rate": "not_run"})
    script.send("hint", code="no_face", message=markup, verdict="inconclusive")
    expect(script.overlay.locator("#hint")).to_have_text(markup)
    expect(script.overlay.locator("#checks li")).to_contain_text([markup, "Eye blink rate"])
    expect(script.overlay.locator("img, b")).to_have_count(0)


def test_a_caller_sees_hints_and_no_verdict(script: Script) -> None:
    del script.session["verdict"]
    script.open()
    event = script.send("hint", code="no_speech", message="Say a few words.")
    expect(script.overlay.locator("#hint")).to_have_text("Say a few words.")
    expect(script.overlay.locator("#panel")).to_be_hidden()
    assert script.overlay.get_attribute("verdict") is None
    expect(script.overlay.locator("#hint")).to_be_empty()
    assert script.seen("mien-hint") == [event]
    assert script.seen("mien-verdict") == []


def test_it_resumes_after_the_last_event(script: Script) -> None:
    script.open()
    script.score("genuine")
    script.score("genuine")
    script.wait_until(lambda: len(script.seen("mien-verdict")) >= 2)
    script.sockets[0].close(code=1011)
    script.wait_until(lambda: len(script.greetings) == 2)
    assert [urlsplit(socket.url).query for socket in script.sockets] == ["after=0", "after=2"]
    assert script.greetings == [{"token": "secret"}] * 2


def test_a_refused_token_is_reported_and_not_retried(script: Script) -> None:
    script.open()
    script.sockets[0].send(json.dumps({"error": {"code": "unauthorized", "message": "No."}}))
    script.sockets[0].close(code=4401)
    expect(script.overlay.locator("#error")).to_contain_text("no longer valid")
    script.page.wait_for_timeout(600)
    assert [error["code"] for error in script.seen("mien-error")] == ["dead_link"]
    assert len(script.sockets) == 1
