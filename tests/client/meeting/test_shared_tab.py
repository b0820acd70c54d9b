"""Checking a meeting: Chromium shares a real tab of coloured tiles with a scripted server."""

import pytest
from playwright.sync_api import expect

from tests.client.console.test_console import sign_in
from tests.client.fixtures.meeting import NO_FLOATING, SharingBrowser, click_on, share
from tests.client.fixtures.script import SESSION, Script, expect_outcome

TAB = 640, 400
GRID = {"red": (10, 10, 240, 180), "lime": (260, 10, 240, 180), "blue": (510, 10, 120, 90)}
SPEAKER = {"red": (10, 10, 120, 90), "lime": (140, 20, 400, 300), "blue": (10, 110, 120, 90)}
# The shape and the colours of the picture that last arrived at the far end.
RECEIVED = """async (path) => {
  const track = farEnds[path]?.getReceivers().find((x) => x.track.kind === "video")?.track;
  if (!track) return null;
  const frames = new MediaStreamTrackProcessor({ track }).readable.getReader();
  const silence = new Promise((resolve) => setTimeout(resolve, 1000, {}));
  const { value: frame } = await Promise.race([frames.read(), silence]);
  frames.cancel();
  if (!frame) return null;
  const context = new OffscreenCanvas(32, 32).getContext("2d");
  context.drawImage(frame, 0, 0, 32, 32);
  const { data } = context.getImageData(0, 0, 32, 32);
  const shows = (_, channel) =>
    data.some((x, at) => at % 4 === channel && x - data[at - channel + ((at + 1) % 4 % 3)] > 140);
  const seen = { width: frame.displayWidth, height: frame.displayHeight };
  frame.close();
  return { ...seen, colours: ["red", "lime", "blue"].filter(shows) };
}"""
SENT_SIZE = """(video) => {
  const { width, height } = video.srcObject.getVideoTracks()[0].getSettings();
  return [width, height];
}"""
REMEMBER_SHARING = """
const share = navigator.mediaDevices.getDisplayMedia.bind(navigator.mediaDevices);
navigator.mediaDevices.getDisplayMedia = async (wanted) => {
  if (window.refusal) throw new DOMException("", window.refusal);
  const stream = await share({ ...wanted, audio: !window.withoutSound && wanted.audio });
  opened.push(...stream.getTracks());
  return stream;
};
"""
MIDDLE = {"x": 0.4, "y": 0.4, "width": 0.2, "height": 0.2}


class Check(Script):
    def __init__(self, page, meeting):
        super().__init__(page)
        self.meeting = meeting
        self.advice = self.overlay.locator("#hint")
        self.session |= {"meeting": True, "can_act": True, "first_contact": True, "checks": {}}
        self.answers |= {
            "GET /v1/me": {"role": "agent", "name": "desk"},
            "GET /v1/profiles": {"data": []},
            "GET /v1/sessions": {"data": []},
            "POST /v1/sessions": {**self.session, "caller_token": "caller"},
            f"PUT {SESSION}/face": {},
        }
        page.add_init_script(NO_FLOATING + REMEMBER_SHARING)
        sign_in(self, "meeting")

    def report(self, size, followed=None, code="listening"):
        faces = {"width": size[0], "height": size[1], "followed": followed, "chosen_by": "agent"}
        self.send("hint", code=code, message=code, verdict="inconclusive", window={}, faces=faces)

    def expect_sent(self, colours, size):
        def has_arrived():
            seen = self.page.evaluate(RECEIVED, f"{SESSION}/whip")
            # A busy browser scales what it sends, so the size is read before that.
            sent = self.overlay.locator("video").evaluate(SENT_SIZE)
            return seen and seen["colours"] == colours and sent == pytest.approx(size, abs=2)

        self.wait_until(has_arrived)

    def points(self):
        return [request.post_data_json for request in self.sent(f"PUT {SESSION}/face")]


@pytest.fixture(scope="module")
def browser(chromium, chromium_path):
    with SharingBrowser.running(chromium, chromium_path) as browser:
        yield browser


@pytest.fixture
def check(browser):
    with browser.meeting(TAB) as meeting, browser.tab() as tab, browser.driving(tab) as page:
        for colour in GRID:
            meeting.call("seatColour", colour)
        meeting.arrange(**GRID)
        yield Check(page, meeting)
        page.unroute_all(behavior="ignoreErrors")


def test_only_the_clicked_tile_is_sent_and_it_is_found_again(check):
    page = check.page
    share(page)
    click_on(page, check.meeting, "blue")
    expect(page.get_by_role("alert")).to_contain_text("too small")
    assert not check.sent("POST /v1/sessions")

    click_on(page, check.meeting, "lime")
    check.expect_sent(["lime"], (240, 180))
    wanted = check.sent("POST /v1/sessions")[0].post_data_json
    assert wanted["meeting"] and wanted["consent_attested"] and wanted["liveness"] == "challenge"
    assert check.points() == [pytest.approx({"x": 0.5, "y": 0.5, "aspect": 4 / 3}, abs=0.02)]
    expect(page.get_by_role("button", name="Float over")).to_be_hidden()
    check.wait_until(lambda: check.greetings)
    for _ in range(4):
        check.report((240, 180), MIDDLE)
    expect(check.overlay.locator("#faces")).to_be_visible()

    check.meeting.arrange(**SPEAKER)
    check.expect_sent(["lime"], (400, 300))

    check.meeting.arrange(**{**GRID, "lime": GRID["red"], "red": GRID["lime"]})
    check.report((400, 300), code="person_hidden")
    check.expect_sent(["red", "lime", "blue"], TAB)
    expect(check.advice).to_contain_text("whole tab")
    check.report((400, 300), MIDDLE)  # It is late, and about the old tile.
    check.report(TAB, {"x": 0.15, "y": 0.15, "width": 0.1, "height": 0.16})
    check.expect_sent(["lime"], (240, 180))
    assert len(check.points()) == 1  # Only the agent chooses a face.
    assert len(check.sent(f"POST {SESSION}/whip")) == 1

    check.challenge("pending")
    expect(page).to_have_title("Read out 4 8 2 1 7 · mien")
    expect(page.get_by_text("no floating window")).to_be_visible()

    page.evaluate("location.hash = '#/sessions'")
    check.wait_until(lambda: not check.camera_is_on())


def test_the_page_says_why_a_tab_cannot_be_used(check):
    page = check.page
    problem = page.locator("form .error")
    page.evaluate("window.refusal = 'NotAllowedError'")
    share(page)
    expect(problem).to_have_attribute("data-code", "tab_not_shared")

    page.evaluate("window.refusal = null; window.withoutSound = true")
    share(page)
    expect(problem).to_contain_text("Also share tab audio")
    assert page.evaluate("opened.map((track) => track.readyState)") == ["ended"]

    page.evaluate("delete window.MediaStreamTrackProcessor")
    page.get_by_role("link", name="Meeting").click()
    expect_outcome(page, "tab_capture_unsupported")


@pytest.mark.slow
def test_the_agent_chooses_again_after_a_long_search_and_after_sharing_stopped(check):
    page = check.page
    share(page)
    click_on(page, check.meeting, "lime")
    check.expect_sent(["lime"], (240, 180))
    for size in [(240, 180)] * 4 + [TAB] * 30:
        check.report(size, code="person_hidden")
    expect(check.advice).to_contain_text("nothing is sent")
    check.wait_until(lambda: not page.evaluate(RECEIVED, f"{SESSION}/whip"))
    assert not check.overlay.evaluate("({ stream }) => stream.getAudioTracks()[0].enabled")

    check.press("Choose again")
    page.locator("button.meeting").focus()
    for key in ["ArrowLeft"] * 6 + ["ArrowUp"] * 5 + ["Enter"]:
        page.keyboard.press(key)
    check.expect_sent(["red"], (240, 180))
    assert len(check.points()) == 1  # The server may not have this tile yet.
    for _ in range(2):
        check.report((240, 180), code="person_hidden")
    check.wait_until(lambda: len(check.points()) == 2)
    assert check.points()[1] == pytest.approx({"x": 0.5, "y": 0.5, "aspect": 4 / 3}, abs=0.02)

    page.evaluate("opened.forEach((track) => track.dispatchEvent(new Event('ended')))")
    expect(check.advice).to_contain_text("Sharing has stopped")
    check.press("Share the tab again")
    click_on(page, check.meeting, "lime")
    check.expect_sent(["lime"], (240, 180))
    expect(check.advice).not_to_contain_text("Sharing has stopped")
