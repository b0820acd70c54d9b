"""The set-up check over HTTP: what it leaves behind, and what bounds it."""

import asyncio
import gc
import io
import sqlite3
import wave
import weakref
from contextlib import closing
from unittest.mock import AsyncMock

import pytest
from fastapi.testclient import TestClient

from server import setup_check
from server.app import create_app
from server.settings import load_settings
from tests.support import bearer, code_of, refused_with

KEY = "a key for the set-up check's tests"
MP4 = {"Content-Type": "video/mp4"}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("setup")


@pytest.fixture(scope="module")
def http(home, loaded_models):
    app = create_app(load_settings(home=home, api_key=KEY), loaded_models)
    with TestClient(app, headers=bearer(KEY)) as client:
        yield client


@pytest.fixture
def link(http):
    return http.post("/v1/enrolments", json={"name": "Ada"}).json()


def post(http, path, token, content, **options):
    return http.post(f"{path}/setup-check", content=content, headers=MP4 | bearer(token), **options)


def test_a_caller_gets_hints_after_consent_and_the_session_is_untouched(http, home, clip):
    session = http.post("/v1/sessions", json={}).json()
    path = f"/v1/sessions/{session['id']}"
    token = session["caller_token"]
    video = clip(faces=0).read_bytes()
    assert code_of(post(http, path, token, video)) == "consent_required"
    http.post(f"{path}/consent", headers=bearer(token))

    def on_disk():
        with closing(sqlite3.connect(home / "mien.db")) as db:
            return [*db.iterdump()], {x for x in home.rglob("*") if x.suffix != ".lock"}

    before = on_disk()
    found = post(http, path, token, video).json()
    assert found == {
        "hints": [{"code": "no_face", "message": found["hints"][0]["message"]}],
        "echo": "not_checked",
    }
    assert on_disk() == before

    http.post(f"{path}/cancel")
    assert code_of(post(http, path, token, video)) == "session_ended"


def test_a_link_keeps_its_tries_and_is_bounded_in_size_and_rate(http, link):
    path = f"/v1/enrolments/{link['id']}"
    token = link["token"]
    assert code_of(post(http, path, token, b"not a video")) == "bad_recording"
    assert code_of(post(http, path, token, b"", params={"quiet_from": "nan"})) == "invalid_request"
    codes = [code_of(post(http, path, token, bytes(4 * 10**6 + 1))) for _ in range(10)]
    assert codes == ["too_large"] * 9 + ["rate_limited"]
    seen = http.get(path, headers=bearer(token)).json()  # its other requests go on
    assert (seen["status"], seen["tries_left"]) == ("open", 5)


@pytest.mark.parametrize(
    ("limit", "value"), [("MIN_SECONDS", 5), ("MAX_SECONDS", 1), ("MAX_PIXELS_IN_ALL", 10**6)]
)
def test_a_recording_is_bounded_in_length_and_pixels(clip, monkeypatch, limit, value):
    monkeypatch.setattr(setup_check, limit, value)
    with refused_with("bad_recording"):
        list(setup_check._media_of(clip().read_bytes()))


@pytest.fixture
def begun(monkeypatch):
    """The first byte of each recording that was given to a child. No child ever answers."""
    begun = []

    async def stuck(_module, inputs, _runner):
        begun.append(inputs[1][0])
        await asyncio.Event().wait()

    monkeypatch.setattr(setup_check, "run_child", stuck)
    monkeypatch.setattr(setup_check, "cores", lambda: 1)
    monkeypatch.setattr(setup_check, "WATCH_SECONDS", 0.01)
    return begun


async def refusal(checker, recording, has_left):
    with refused_with("server_full"):
        await checker.check(recording, None, AsyncMock(side_effect=has_left))


def test_checks_take_turns_and_end_when_the_person_goes_on(loaded_models, begun):
    async def run():
        checker = setup_check.SetupChecker(loaded_models, loaded_models.runner)
        first = asyncio.create_task(refusal(checker, b"1", lambda: False))
        await asyncio.sleep(0)
        await refusal(checker, b"2", lambda: True)  # while it waits
        first.cancel()
        await refusal(checker, b"3", lambda: ord("3") in begun)  # while it runs

    asyncio.run(asyncio.wait_for(run(), 20))
    assert bytes(begun) == b"13"


def test_no_check_waits_for_ever_or_leaves_its_recording_in_memory(
    loaded_models, begun, monkeypatch
):
    class Recording(bytearray):
        """Unlike bytes, it can be referred to weakly."""

    monkeypatch.setattr(setup_check, "DEADLINE_SECONDS", 0.05)
    checker = setup_check.SetupChecker(loaded_models, loaded_models.runner)
    recording = Recording(b"1")
    kept = weakref.ref(recording)
    asyncio.run(refusal(checker, recording, lambda: False))
    del recording
    gc.collect()
    assert kept() is None


def test_the_sound_outlasts_the_quiet_part(http):
    with wave.open(io.BytesIO(http.get("/setup-sound.wav").content)) as sound:
        assert sound.getnframes() / sound.getframerate() > 4.3
