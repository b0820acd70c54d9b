"""An unattended check in German on a phone's screen, and what a reviewer then finds."""

import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import av
import cv2
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from streaming.media.file_source import MediaFile
from streaming.synthetic import OWNER
from tests.client.fixtures.camera import film, new_page
from tests.client.fixtures.script import expect_outcome
from tests.fixtures.moving import POSES, SECONDS_EACH, write_moving_clip
from tests.support import PATIENCE_SECONDS, Mien

pytestmark = pytest.mark.slow

PHONE = {"viewport": {"width": 360, "height": 700}, "locale": "de-DE", "is_mobile": True}
PATIENT = {"timeout": PATIENCE_SECONDS * 1000}
TALK_SECONDS = 16
# The film holds the talk and then each movement. This plays those that are asked for.
ANSWER = f"""
addEventListener("mien-challenge", async ({{ detail }}) => {{
  for (const name of detail.status === "pending" ? ["rest", ...detail.movements, "rest"] : []) {{
    film.currentTime = {TALK_SECONDS} + {SECONDS_EACH} * {list(POSES)}.indexOf(name);
    await new Promise((resolve) => setTimeout(resolve, {SECONDS_EACH * 1000 - 100}));
  }}
}});"""


@pytest.fixture(scope="module")
def bank():
    """Another origin, whose pages frame whatever address `frames` holds."""

    class Page(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response_only(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(f'<iframe allow="camera; microphone" src="{site.frames}">'.encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Page) as site:
        site.frames = ""
        site.url = f"http://127.0.0.1:{site.server_port}"
        threading.Thread(target=site.serve_forever, daemon=True).start()
        yield site
        site.shutdown()


@pytest.fixture(scope="module")
def server(enrolled_home, tmp_path_factory, all_models, bank):
    home = shutil.copytree(enrolled_home, tmp_path_factory.mktemp("server") / "home")
    mien = Mien(
        home,
        MIEN_CHECKS_OFF="replay",  # The camera plays parts of its film again.
        MIEN_MODELS=str(all_models.folder),
        MIEN_ALLOWED_ORIGINS=bank.url,
        MIEN_BRAND_NAME="<b>Bank</b>",
        MIEN_BRAND_COLOUR="#ffcc00",
        MIEN_PRIVACY_URL=f"{bank.url}/privacy",
    )
    with mien.serve() as running:
        yield running


@pytest.fixture(scope="module")
def caller_film(clip, tmp_path_factory):
    folder = tmp_path_factory.mktemp("film")
    talk = clip(OWNER, TALK_SECONDS, seed=5)
    moves = write_moving_clip(folder / "moves.mp4", [*POSES, "rest"])
    with av.open(folder / "film.mp4", "w") as whole, av.open(talk) as first:
        streams = [whole.add_stream_from_template(stream) for stream in first.streams]
        for start, part in ((0, talk), (TALK_SECONDS, moves)):
            with av.open(part) as source:
                for packet in filter(lambda x: x.size and x.pts >= 0, source.demux()):
                    if start and packet.stream.type == "audio":
                        continue
                    packet.pts = packet.dts = packet.pts + round(start / packet.time_base)
                    packet.stream = streams[packet.stream.index]
                    whole.mux(packet)
    return folder / "film.mp4"


def expect_accessible(page):
    found = Axe().run(page).response["violations"]
    assert [(x["id"], x["nodes"]) for x in found if x["impact"] in ("serious", "critical")] == []
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def press(page, label):
    page.get_by_role("button", name=label).click()


def begin(server, page, video, **options):
    session = server.new_session(liveness="challenge", unattended=True, **options)
    film(page, video)
    page.goto(session["caller_url"])
    expect(page.locator("h1")).to_have_text("Bestätigen Sie, dass Sie es sind")
    expect_accessible(page)
    press(page, "Zustimmen und fortfahren")
    return f"/v1/sessions/{session['id']}"


def test_the_owner_passes_and_is_sent_back_without_a_verdict(server, browser, caller_film, bank):
    with new_page(browser, **PHONE) as page:
        page.add_init_script(ANSWER)
        path = begin(server, page, caller_film, return_url=f"{bank.url}/done?a=1")
        expect(page.locator("h1")).to_have_text("Lesen Sie das laut vor")
        expect(page.locator(".brand")).to_have_text("<b>Bank</b>")
        expect_accessible(page)
        expect(page.locator("h1")).to_have_text("Folgen Sie den Pfeilen", **PATIENT)
        expect(page.locator("#digits .now")).to_be_in_viewport()
        expect(page.get_by_role("button", name="Stattdessen Ziffern")).to_be_in_viewport()
        page.wait_for_url(f"{bank.url}/done?a=1", **PATIENT)
    ended = server.http.get(path).json()
    assert (ended["state"], ended["verdict"]) == ("completed", "genuine")


def test_a_recording_of_the_owner_does_not_pass_and_a_reviewer_sees_it(server, browser, clip):
    talk = clip(OWNER, TALK_SECONDS, seed=5)
    portrait = next(
        x.frame for x in MediaFile(clip(OWNER, 1, size=(640, 480))) if hasattr(x.frame, "width")
    )
    photo = cv2.imencode(".jpg", portrait.to_ndarray(format="bgr24"))[1].tobytes()
    with new_page(browser, **PHONE) as page:
        path = begin(server, page, talk, name=None, ask_for_id=True, evidence="recording")
        expect(page.locator("h1")).to_contain_text("Ausweis")
        expect_accessible(page)
        for content in (b"no picture", photo):
            page.set_input_files(
                "#id-photo", {"name": "id.jpg", "mimeType": "image/jpeg", "buffer": content}
            )
            if content is not photo:
                expect(page.get_by_role("alert")).to_contain_text("kein deutliches Gesicht")
        page.get_by_role("button", name="Stattdessen Ziffern").click(**PATIENT)
        expect(page.locator("h1")).to_contain_text("Ziffern auf Englisch")
        expect_accessible(page)
        expect(page.locator(".outcome")).to_be_visible(**PATIENT)
        expect_outcome(page, "stuck")
        expect_accessible(page)
        press(page, "Prüfung beenden")
        expect_outcome(page, "completed")
    assert server.http.get(path).json()["checks"]["challenge"] == "fail"

    key = server.mien.json("keys", "create", "second line", "--role", "reviewer")["key"]
    with new_page(browser) as page:
        page.goto(f"{server.url}/#key={key}")
        page.get_by_role("link", name="Review", exact=True).click()
        page.get_by_role("link", name="First contact").click()
        expect(page.locator(".faces figcaption")).to_contain_text(["The caller", "The ID portrait"])
        expect(page.locator("#duplicates a")).to_have_text(server.profile("owner")["id"])
        page.locator("#timeline").click()
        page.wait_for_function("() => document.querySelector('.players video').currentTime > 20")
        expect(page.locator("main form")).to_have_count(0)
        page.locator("#timeline").click()


def test_an_allowed_origin_frames_the_callers_page_and_no_other(server, browser, bank):
    session = server.new_session(language="hi")
    page = browser.new_page()
    for address, origin, count in (
        (session["caller_url"], bank.url, 1),
        (session["caller_url"], bank.url.replace("127.0.0.1", "localhost"), 0),
        (session["agent_url"], bank.url, 0),
    ):
        bank.frames = address
        page.goto(origin)
        expect(page.frame_locator("iframe").locator(".masthead")).to_have_count(count)
    page.goto(session["caller_url"])
    expect(page.locator("html")).to_have_attribute("lang", "hi")
    page.close()
