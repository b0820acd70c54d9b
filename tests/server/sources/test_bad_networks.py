"""Calls over a bad link, from a host of their own. The slow tests use a real face and a forgery."""

import asyncio
import json
import shutil
import time
from collections import Counter
from contextlib import ExitStack, suppress

import pytest
from playwright.sync_api import sync_playwright

from streaming import synthetic
from tests.client.fixtures.camera import launch, new_page, write_devices
from tests.fixtures.bad_link import DEVICE, BadLink, Faults
from tests.fixtures.hosts import Network
from tests.server.fixtures.calling import complete, connected
from tests.server.fixtures.renumbering import Renumbering
from tests.support import Mien

SERVER = "10.9.0.1"
CALLER = "10.9.0.2"
ELSEWHERE = "10.9.0.3"
# Each is the name of a profile, and a video. The owner is clearly genuine on a clean link.
OWNER = "d01", "dev/d01/genuine/other-session-1.mp4"
FORGERY = "d03", "dev/d03/fake/wav2lip-1.mp4"
SECONDS = 20
GOOD = Faults()
DOWN = Faults(loss=1)
LINK_HINTS = {"poor_connection", "no_video", "no_audio", "no_media"}
HARMLESS_HINTS = {"listening", "overloaded"}  # the machine may be busy with something else

NOTE_CONNECTIONS = """
window.RTCPeerConnection = class extends RTCPeerConnection {
  addTransceiver(track, options) {
    if (track.kind === "video") window.connection = this;
    return super.addTransceiver(track, options);
  }
};"""
WIDTH_SENT = """async () => [...(await connection.getStats()).values()]
  .find((x) => x.type === "outbound-rtp" && x.kind === "video").frameWidth"""


@pytest.fixture(scope="module")
def hosts():
    with Network() as network:
        server, caller = network.host("server"), network.host("caller")
        link = BadLink(network, server, f"{SERVER}/24", caller, f"{CALLER}/24")
        with caller.entered():
            yield server, caller, link


@pytest.fixture(scope="module")
def server(enrolled_home, hosts, tmp_path_factory):
    home = shutil.copytree(enrolled_home, tmp_path_factory.mktemp("server") / "home")
    mien = Mien(home, MIEN_CHECKS_OFF="replay")
    with mien.serve(hosts[0].prefix, SERVER) as running:
        running.http.headers["Connection"] = "close"  # an idle one may end while a request travels
        yield running


@pytest.fixture(scope="module")
def real_callers(server, corpus):
    """The owner and the forgery, with their profiles enrolled."""
    for name, _ in (OWNER, FORGERY):
        server.mien.run("enroll", name, corpus / f"dev/{name}/enrol/1.mp4", "--consent", expect=0)
    return [(name, corpus / video) for name, video in (OWNER, FORGERY)]


@pytest.fixture
def link(hosts):
    hosts[2].lost = hosts[2].overtaken = 0
    yield hosts[2]
    hosts[2].faults = GOOD


class Outcome:
    def __init__(self, server, session):
        self.result = complete(server, session)
        self.steps = [x for x in server.events(session["id"], server.key) if "window" in x]
        self.verdicts = [step["verdict"] for step in self.steps]
        self.hints = Counter(step["code"] for step in self.steps if step["type"] == "hint")
        shown = (step.get("code") or f"{step['score']:.2f}" for step in self.steps)
        print(self.result["verdict"], dict(Counter(self.verdicts)), *shown)

    def assert_owner_recovers(self, hints=LINK_HINTS):
        assert "suspect" not in (*self.verdicts, self.result["verdict"])
        assert set(self.hints) <= hints | HARMLESS_HINTS
        assert "genuine" in self.verdicts[-4:]


def call(server, callers, link=None, script=(), prepare=lambda playback: None, **options):
    """All at once. `script` has the seconds at which the link's faults change, with the faults."""
    sessions = [server.new_session(name) for name, _ in callers]
    videos = [video for _, video in callers]

    async def one(session, video):
        async with connected(server, session, video, seconds=SECONDS, **options) as playback:
            prepare(playback)
            for at, faults in script:
                asyncio.get_running_loop().call_later(at, setattr, link, "faults", faults)
            await playback.play()

    async def run():
        await asyncio.gather(*map(one, sessions, videos))

    asyncio.run(run())
    return [Outcome(server, session) for session in sessions]


def test_loss_and_reordering_still_tell_the_owner_from_a_stranger(server, link, clip):
    link.faults = Faults(loss=0.03, delay=0.02, jitter=0.03, reorders=True)
    videos = clip(synthetic.OWNER, 7), clip(synthetic.STRANGER, 7)
    owner, stranger = call(server, [("owner", video) for video in videos])
    assert link.lost and link.overtaken
    owner.assert_owner_recovers()
    assert "genuine" not in (*stranger.verdicts, stranger.result["verdict"])


def test_counters_may_wrap(server, owner_call):
    [owner] = call(server, [("owner", owner_call)], prepare=Renumbering())
    owner.assert_owner_recovers(hints=set())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("faults", "codec"),
    [
        pytest.param(Faults(loss=0.02, delay=0.02), "VP8", id="2% loss"),
        pytest.param(Faults(loss=0.05, delay=0.02), "H264", id="5% loss"),
        pytest.param(Faults(loss=0.1, delay=0.02), "VP8", id="10% loss"),
        pytest.param(Faults(delay=0.25, jitter=0.1), "VP8", id="delay"),
        pytest.param(Faults(loss=0.05, delay=0.25, jitter=0.1), "VP8", id="loss afar"),
        pytest.param(Faults(delay=0.02, jitter=0.06, reorders=True), "VP8", id="reordering"),
    ],
)
def test_a_poor_link_still_tells_the_owner_from_a_forgery(
    server, real_callers, link, faults, codec
):
    link.faults = faults
    owner, forgery = call(server, real_callers, codec=f"video/{codec}")
    assert (link.lost > 50, link.overtaken > 50) == (faults.loss > 0, faults.reorders)
    owner.assert_owner_recovers()
    assert "genuine" not in (*forgery.verdicts, forgery.result["verdict"])


@pytest.mark.slow
def test_an_outage_is_named_and_helps_no_forgery(server, real_callers, link):
    script = (6, DOWN), (11, GOOD)
    owner, forgery = call(server, real_callers, link, script)
    owner.assert_owner_recovers()
    assert owner.hints["no_media"] >= 3
    assert "genuine" not in owner.verdicts[7:11]
    assert "genuine" not in (*forgery.verdicts, forgery.result["verdict"])


@pytest.mark.slow
@pytest.mark.parametrize(
    "steps", [(0, -2), (0, 1.2), (-60, 0)], ids=["time back", "time on", "sequence back"]
)
def test_counters_may_wrap_and_step(server, real_callers, steps):
    [owner] = call(server, real_callers[:1], prepare=Renumbering(steps))
    owner.assert_owner_recovers(LINK_HINTS if steps[0] else set())


@pytest.mark.slow
def test_a_late_picture_and_a_silence_that_is_not_sent_get_their_own_hints(server, real_callers):
    def prepare(playback):
        Renumbering(quiet=5)(playback)
        send, began = playback.send, time.monotonic()

        def send_some(kind, frame):
            at = time.monotonic() - began
            if kind == "audio" and 5.8 < at < 11:
                frame.planes[0].update(bytes(frame.planes[0].buffer_size))
            if kind == "audio" or at > 3:
                send(kind, frame)

        playback.send = send_some

    [owner] = call(server, real_callers[:1], prepare=prepare)
    owner.assert_owner_recovers({"no_video", "poor_connection", "no_speech"})
    assert {"no_video", "no_speech"} <= set(owner.hints)


@pytest.fixture(scope="module")
def browser(server, hosts, corpus, chromium_path, tmp_path_factory):
    hosts[1].ip(f"route add default dev {DEVICE}")
    camera, microphone = write_devices(corpus / OWNER[1], tmp_path_factory.mktemp("devices"))
    flags = (
        f"--use-file-for-fake-video-capture={camera}",
        f"--use-file-for-fake-audio-capture={microphone}",
        f"--unsafely-treat-insecure-origin-as-secure={server.url}",
    )
    with sync_playwright() as playwright:
        yield launch(playwright.chromium, chromium_path, *flags, cameras=1)
    camera.unlink()


@pytest.fixture
def page_call(server, real_callers, hosts, browser):
    """The caller's page, on a call, and a way to wait for a new event that is as wanted."""
    session = server.new_session(OWNER[0])
    with new_page(browser) as page, ExitStack() as stack:
        with hosts[0].entered():  # the agent's side of the link is sound
            events = stack.enter_context(server.subscribe(session["id"], server.key))

        def until(**wanted):
            with suppress(TimeoutError):
                while True:
                    events.recv(0)
            for _ in range(90):
                if wanted.items() <= json.loads(events.recv(60)).items():
                    return
            pytest.fail(f"no event with {wanted}")

        page.add_init_script(NOTE_CONNECTIONS)
        page.goto(session["caller_url"])
        for label in ("Agree and continue", "Join the call"):
            page.get_by_role("button", name=label, exact=True).click()
        yield page, session, until


@pytest.mark.slow
def test_chromium_with_loss_and_then_little_bandwidth(server, link, page_call):
    page, session, until = page_call
    link.faults = Faults(loss=0.05, delay=0.02)
    page.wait_for_timeout(10_000)
    until(verdict="genuine")
    width = page.evaluate(WIDTH_SENT)
    link.faults = Faults(delay=0.02, kilobits=120)
    deadline = time.monotonic() + 60
    while page.evaluate(WIDTH_SENT) >= width:
        assert time.monotonic() < deadline, "the picture kept its size"
        page.wait_for_timeout(500)
    until(code="poor_connection")
    page.wait_for_timeout(8000)
    link.faults = GOOD
    until(verdict="genuine")
    Outcome(server, session).assert_owner_recovers(
        LINK_HINTS | {"too_blurred", "low_frame_rate", "mouth_still"}
    )


@pytest.mark.slow
def test_chromium_comes_back_from_another_address(server, hosts, page_call):
    _, session, until = page_call
    until(verdict="genuine")
    hosts[1].ip(f"address delete {CALLER}/24 dev {DEVICE}")
    hosts[1].ip(f"address add {ELSEWHERE}/24 dev {DEVICE}")
    hosts[1].ip(f"route add default dev {DEVICE}")
    until(code="no_media")
    until(verdict="genuine")
    Outcome(server, session).assert_owner_recovers()
