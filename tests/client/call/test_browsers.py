"""The caller's page in each browser and codec, with a real face, on a host with no way out."""

import base64
import io
import shutil
from contextlib import closing
from functools import cache
from itertools import takewhile
from pathlib import Path

import av
import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from tests.client.fixtures.camera import new_page
from tests.client.fixtures.firefox import firefox_page
from tests.fixtures.hosts import Network
from tests.support import Mien, wait_for

pytestmark = pytest.mark.slow

FAKE_CAMERA = (Path(__file__).parents[1] / "fixtures/any_browser_camera.js").read_text()
OWNER, IMPOSTOR = "dev/d01/genuine/other-session-1.mp4", "dev/d04/genuine/same-session-1.mp4"
SPEECH_SECONDS = 8
MARGINS = (80, 80), (160, 160), (0, 0)  # from a clip of the corpus to a camera's 640×480


@pytest.fixture(scope="module")
def host(models):
    """A browser offers only the addresses of a default route. This one ends at an empty host."""
    with Network() as network:
        host = network.host("browsers")
        network.cable(host, "10.0.0.1/24", network.host("nobody"), "10.0.0.2/24")
        host.ip("route add default via 10.0.0.2")
        with host.entered():
            yield host


@pytest.fixture(scope="module")
def server(host, corpus, tmp_path_factory):
    home = tmp_path_factory.mktemp("server") / "home"
    home.mkdir()
    with Mien(home, MIEN_CHECKS_OFF="replay").serve() as server:  # the calls share a clip
        server.settled(server.upload("owner", corpus / "dev/d01/enrol/1.mp4").json()["id"])
        yield server


@pytest.fixture(scope="module")
def launch(host, chromium_path):
    with sync_playwright() as playwright:
        yield lambda: closing(playwright.chromium.launch(executable_path=chromium_path))


@pytest.fixture
def chromium(launch):
    with launch() as browser, new_page(browser) as page:
        yield page


@pytest.fixture
def firefox(host, tmp_path):
    if not (path := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("needs Firefox on PATH")
    with firefox_page(path, tmp_path) as page:
        yield page


@cache
def as_webm(video, seconds=24):
    """Firefox plays H.264 only where the system has a decoder."""
    content = io.BytesIO()
    with av.open(video) as source, av.open(content, "w", "webm") as copy:
        picture = copy.add_stream("libvpx", 25, {"deadline": "realtime", "b": "2M"})
        picture.width, picture.height = 640, 480
        sound = copy.add_stream("libopus", 48_000, layout="mono")
        for frame in takewhile(lambda x: x.time < seconds, source.decode()):
            if isinstance(frame, av.AudioFrame):
                copy.mux(sound.encode(frame))
            else:
                room = np.pad(frame.to_ndarray(format="rgb24"), MARGINS, "edge")
                copy.mux(picture.encode(av.VideoFrame.from_ndarray(room, "rgb24")))
    return content.getvalue()


class Call:
    def __init__(self, server, page):
        self.server, self.page, self.session = server, page, server.new_session()
        self.path = f"/v1/sessions/{self.session['id']}"
        page.goto(self.session["caller_url"])
        page.evaluate(FAKE_CAMERA)

    def camera(self, method, argument=None):
        return self.page.evaluate(f"(argument) => fakeCamera.{method}(argument)", argument)

    def play(self, video):
        self.camera("play", base64.b64encode(as_webm(video)).decode())

    def join(self):
        for label in ("Agree and continue", "Join the call"):
            wait_for(lambda label=label: self.camera("press", label))

    def talk(self, until_seconds):
        wait_for(lambda: self.server.http.get(self.path).json()["speech_seconds"] >= until_seconds)

    def end(self):
        """The result, and what the browser was sending."""
        sent = self.camera("sent")
        result = self.server.http.post(f"{self.path}/complete").json()
        wait_for(lambda: self.page.evaluate("() => document.querySelector('.outcome') !== null"))
        return result, sent

    def whole(self):
        self.join()
        self.talk(SPEECH_SECONDS)
        return self.end()


@pytest.mark.parametrize(
    ("browser", "codec"), [("chromium", "VP8"), ("chromium", "H264"), ("firefox", "VP8")]
)
@pytest.mark.parametrize(("video", "verdict"), [(OWNER, "genuine"), (IMPOSTOR, "suspect")])
def test_a_browser_that_hides_its_addresses_gets_the_right_verdict(
    request, server, corpus, browser, codec, video, verdict
):
    call = Call(server, request.getfixturevalue(browser))
    call.page.evaluate("(codec) => { fakeCamera.codec = codec }", f"video/{codec}")
    call.play(corpus / video)
    result, sent = call.whole()
    assert (result["verdict"], sent["codec"]) == (verdict, f"video/{codec}")
    assert all(address.endswith(".local") for address in sent["addresses"])


def test_a_phone_that_is_turned_in_mid_call_stays_genuine(server, corpus, chromium):
    call = Call(server, chromium)
    call.play(corpus / OWNER)
    call.camera("holdPhone")
    call.join()
    call.talk(4)
    width, height = call.camera("sent")["size"]
    call.camera("turnPhone")
    call.talk(14)
    result, sent = call.end()
    assert width > height
    assert sent["size"][0] < sent["size"][1]
    assert result["verdict"] == "genuine"


@pytest.mark.parametrize(("video", "verdict"), [(OWNER, "genuine"), (IMPOSTOR, "suspect")])
def test_a_call_that_is_relayed_through_a_second_browser_keeps_its_verdict(
    server, corpus, launch, chromium, video, verdict
):
    with launch() as browser, new_page(browser) as page:
        source, relay = Call(server, page), Call(server, chromium)
        source.play(corpus / video)
        source.camera("startRelay", relay.camera("answerRelay", source.camera("offerRelay")))
        result, _ = relay.whole()
        assert result["verdict"] == verdict
