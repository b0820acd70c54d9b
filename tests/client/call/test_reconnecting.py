"""The caller's page outlasts whatever a proxy, or a server that is stopping, answers."""

import pytest

from tests.client.call.test_caller_page import WHIP, callers_session, join
from tests.client.fixtures.script import SESSION, refusal

__all__ = ["callers_session"]  # a fixture

# Whether the socket had been closed by the time that the media was back.
DROP_AND_WAIT = """(path) => new Promise((resolve) => {
  let closed = false;
  const { close } = WebSocket.prototype;
  WebSocket.prototype.close = function () { closed = true; close.call(this); };
  addEventListener("mien-publish", () => resolve(closed));
  farEnds[path].close();
})"""


def proxy_page(status):
    return lambda route: route.fulfill(status=status, body="<h1>Sorry</h1>")


OUTAGES = [
    proxy_page(502),
    proxy_page(404),
    proxy_page(429),
    refusal(429, "rate_limited"),
    refusal(503, "database_unavailable"),
    lambda route: route.abort(),
]


def in_turn(script, key, answers):
    """Gives these answers, and from then on the one that it had."""
    waiting, usual = list(answers), script.answers[key]
    script.answers[key] = lambda route: (waiting.pop(0) if waiting else usual)(route)
    return waiting


def hurry_until(script, condition):
    script.wait_until(lambda: condition() or script.page.clock.fast_forward(300))


@pytest.fixture
def in_call(script):
    script.page.clock.install()
    join(script)
    script.expect_connected()
    return script


def test_the_media_and_the_events_come_back_after_any_outage(in_call):
    script = in_call
    left = in_turn(script, WHIP, OUTAGES), in_turn(script, f"GET {SESSION}", OUTAGES)
    script.page.evaluate("(path) => farEnds[path].close()", f"{SESSION}/whip")
    script.sockets[-1].close(code=1012)
    hurry_until(script, lambda: not any(left))
    script.expect_connected()
    errors = script.seen("mien-error")
    assert all(error["retrying"] for error in errors)
    assert len({error["message"] for error in errors}) == 1  # Every outage reads the same.
    assert script.camera_is_on()


def test_a_socket_that_only_looks_open_is_replaced_when_the_media_is_back(in_call):
    script = in_call
    script.send("state", state="live")
    assert script.page.evaluate(DROP_AND_WAIT, f"{SESSION}/whip")
    script.wait_until(lambda: script.sockets[-1].url.endswith("after=1"))
