"""A real meeting of three through Janus, checked from the console while its tab is hidden."""

from contextlib import contextmanager
from functools import cache

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.client.fixtures.janus import Person, Room, running_janus
from tests.client.fixtures.meeting import NO_FLOATING, SharingBrowser, click_on, share
from tests.fixtures.hosts import Network
from tests.support import Mien, wait_for

pytestmark = pytest.mark.slow

OWNER = "d01/genuine/other-session-1.mp4"
IMPOSTOR = "d04/genuine/same-session-1.mp4"
FORGERY = "d01/fake/wav2lip-1.mp4"
OTHERS = {"first": "d05/genuine/same-session-1.mp4", "second": "d09/genuine/same-session-1.mp4"}
CLIP_SECONDS = 34

TAB = 1000, 480
LEFT, MIDDLE, RIGHT = ((x, 60, 320, 320) for x in (12, 340, 668))
GRID = {"first": LEFT, "seat": MIDDLE, "second": RIGHT}
SWAPPED = {"seat": LEFT, "first": MIDDLE, "second": RIGHT}
SPEAKER = {"first": (40, 20, 180, 180), "second": (40, 220, 180, 180), "seat": (500, 20, 400, 400)}
SENT = "document.querySelector('mien-overlay').stream.getVideoTracks()[0].getSettings()"


@pytest.fixture(scope="module")
def host(models):
    """Everything runs on a host that reaches no other."""
    with Network() as network:
        host = network.host("meeting")
        network.cable(host, "10.0.0.2/24", network.host("nowhere"), "10.0.0.1/24")
        host.ip("route add default via 10.0.0.1")
        with host.entered():
            yield host


@pytest.fixture(scope="module")
def janus(host, tmp_path_factory):
    with running_janus(tmp_path_factory.mktemp("janus")) as http:
        yield http


@pytest.fixture(scope="module")
def browser(host, chromium_path):
    with sync_playwright() as driver, SharingBrowser.running(driver.chromium, chromium_path) as one:
        yield one


@pytest.fixture(scope="module")
def server(host, corpus, tmp_path_factory):
    home = tmp_path_factory.mktemp("server") / "home"
    home.mkdir()
    # The clips are shown several times, and a forgery must fail for what it is.
    with Mien(home, MIEN_CHECKS_OFF="replay").serve() as running:
        profile = running.upload("owner", corpus / "dev/d01/enrol/1.mp4").json()
        assert running.settled(profile["id"])["status"] == "ready"
        yield running


@cache
def person(clip):
    return Person(clip, CLIP_SECONDS)


class Check:
    def __init__(self, server, browser, room, meeting, console):
        self.server = server
        self.browser = browser
        self.room = room
        self.meeting = meeting
        self.console = console

    def begin(self, floats):
        with self.browser.driving(self.console) as page:
            page.add_init_script("" if floats else NO_FLOATING)
            page.goto(f"{self.server.url}/#key={self.server.key}")
            expect(page.locator("h1")).to_have_text("Sessions")
            page.goto(f"{self.server.url}/#/meeting/{self.server.profile('owner')['id']}")
            page.get_by_label("I attest it").check()
            share(page)
            click_on(page, self.meeting, "seat")
            expect(page.locator("mien-overlay")).to_have_attribute("state", "live")
            self.id = page.locator("mien-overlay").get_attribute("session")
        self.meeting.send("Page.bringToFront")

    def talk(self, *turns):
        """Each turn is a name and seconds, and perhaps the layout that comes with it."""
        passed = self.room.plan(*(turn[:2] for turn in turns))
        start = 0
        for _, seconds, *layout in turns:
            wait_for(lambda start=start: passed() >= start)
            for places in layout:
                self.meeting.arrange(**places)
            start += seconds
        wait_for(lambda: passed() >= start)

    def sent_size(self):
        settings = self.console.evaluate(SENT)
        return settings["width"], settings["height"]

    def floating_text(self, part):
        overlay = "documentPictureInPicture.window.document.querySelector('mien-overlay')"
        return self.console.evaluate(f"{overlay}.shadowRoot.querySelector('{part}').textContent")

    def end(self):
        """Gives the session and its scores."""
        session = self.server.http.post(f"/v1/sessions/{self.id}/complete").json()
        wait_for(lambda: self.console.evaluate("!!document.querySelector('#result')"))
        events = self.server.events(self.id, self.server.key)
        return session, [event for event in events if event["type"] == "score"]


@pytest.fixture
def checking(server, browser, janus, corpus):
    @contextmanager
    def check_of(seat, floats=False):
        people = {name: person(corpus / "dev" / x) for name, x in {"seat": seat, **OTHERS}.items()}
        with Room(janus, people) as room, browser.meeting(TAB) as meeting, browser.tab() as console:
            room.show_in(meeting)
            meeting.arrange(**GRID)
            check = Check(server, browser, room, meeting, console)
            check.begin(floats)
            yield check

    return check_of


def test_the_owner_ends_genuine_while_others_talk_and_the_layout_changes(checking):
    with checking(OWNER, floats=True) as check:
        check.talk(("first", 4), ("seat", 10), ("second", 4), ("seat", 6))
        assert check.sent_size() == pytest.approx((320, 320), abs=4)
        check.talk(("first", 4, SWAPPED), ("seat", 8))
        assert check.sent_size() == pytest.approx((320, 320), abs=4)
        check.talk(("second", 4, SPEAKER), ("seat", 10))
        assert check.sent_size() == pytest.approx((400, 400), abs=4)
        shown = check.floating_text("#verdict")
        session, scores = check.end()
        assert check.console.evaluate("documentPictureInPicture.window") is None
    assert (session["verdict"], shown) == ("genuine", "Genuine")
    assert scores[-1]["faces"]["width"] == pytest.approx(400, abs=4)


@pytest.mark.parametrize(
    ("seat", "verdicts"), [(IMPOSTOR, {"suspect"}), (FORGERY, {"suspect", "inconclusive"})]
)
def test_nobody_else_in_that_seat_ends_genuine(checking, seat, verdicts):
    with checking(seat) as check:
        check.talk(("first", 2), ("seat", 10), ("second", 4, SWAPPED), ("seat", 10))
        assert check.console.evaluate("document.hidden")
        session, scores = check.end()
    assert session["verdict"] in verdicts
    assert len(scores) >= 8  # It was judged, and not merely unseen.


def test_someone_who_takes_over_the_tile_gets_none_of_the_owners_trust(checking):
    with checking(OWNER) as check:
        check.talk(("seat", 14), ("first", 2))
        check.talk(("first", 10, {"first": MIDDLE, "second": RIGHT}))
        assert check.sent_size() == TAB
        session, scores = check.end()
    assert scores[-1]["verdict"] == "genuine"
    assert 10 < session["speech_seconds"] < 16  # The owner's, and none of the other's.
    assert session["verdict"] == "inconclusive"


def test_a_clip_scores_about_the_same_by_tab_as_from_its_file(checking, server, corpus):
    with checking(OWNER) as check:
        check.talk(("seat", CLIP_SECONDS))
        by_tab, _ = check.end()
    from_file = server.mien.json("verify", "owner", corpus / "dev" / OWNER)
    assert by_tab["verdict"] == from_file["verdict"] == "genuine"
    assert by_tab["score"] == pytest.approx(from_file["score"], abs=0.1)
