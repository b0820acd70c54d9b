"""The set-up check over HTTP: what it leaves behind, and what bounds it."""

import asyncio
import io
import sqlite3
import wave
from contextlib import closing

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


def test_checks_take_turns_and_none_waits_for_ever(loaded_models, monkeypatch):
    begun = []

    async def stuck(_module, inputs, _runner):
        begun.append(inputs[1])
        await asyncio.Event().wait()

    async def has_left():
        return bool(begun)

    async def run():
        checker = setup_check.SetupChecker(loaded_models, loaded_models.runner)
        checks = [checker.check(content, None, has_left) for content in (b"first", b"second")]
        return await asyncio.gather(*checks, return_exceptions=True)

    monkeypatch.setattr(setup_check, "run_child", stuck)
    monkeypatch.setattr(setup_check, "DEADLINE_SECONDS", 0.1)
    assert [error.code for error in asyncio.run(run())] == ["server_full"] * 2
    assert begun == [b"first"]


def test_the_sound_outlasts_the_quiet_part(http):
    with wave.open(io.BytesIO(http.get("/setup-sound.wav").content)) as sound:
        assert sound.getnframes() / sound.getframerate() > 4.3
