"""Hints and digits as the server words them, and the small screens on which they must fit."""

import json

from playwright.sync_api import expect

from server.feed import Notice
from streaming.events import Challenge, Hint, Span
from streaming.hints import HintCode

SCREENS = ({"width": 1366, "height": 657}, {"width": 390, "height": 700})
# What Safari 15.4 lacks, of the scripting features that a page might reach for.
OLD_SAFARI = """
delete ShadowRoot.prototype.adoptedStyleSheets;
delete CSSStyleSheet.prototype.replaceSync;
delete AbortSignal.timeout;
delete AbortSignal.any;
delete Navigator.prototype.wakeLock;
"""


def stop_clock(script):
    """Call it before the page opens. Nothing on it then expires, however slow the machine."""
    script.page.clock.install(time=0)
    script.page.clock.pause_at(3600)


def send_digits(script, status, digits="48217", attempt=1, age=0, to_caller=False):
    challenge = Challenge(id="chal_1", status=status, digits=digits, seconds=20, attempt=attempt)
    notice = Notice.of({"seq": 0, "at": "", **challenge.model_dump(mode="json")})
    fields = json.loads(notice.callers_text if to_caller else notice.text)
    del fields["seq"], fields["at"]
    return script.send(fields.pop("type"), age, **fields)


def expect_in_view(script, *selectors):
    """While the longest hint shows. The page's clock must be stopped, or the hint may expire."""
    hints = [Hint.of(code, Span(start=0, end=1)) for code in HintCode]
    longest = max(hints, key=lambda hint: len(hint.message))
    script.send("hint", code=longest.code, message=longest.message)
    expect(script.overlay.locator("#hint")).to_have_text(longest.message)
    for selector in selectors:
        expect(script.overlay.locator(selector)).to_be_in_viewport(ratio=1)
