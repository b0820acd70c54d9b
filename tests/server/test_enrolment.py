"""Enrolment by upload."""

import http.client

import pytest

from streaming.synthetic import STRANGER
from tests.support import bearer, wait_for

AWKWARD_NAME = "<b>Zoë</b>, [red]=1+1"


def test_an_upload_survives_a_restart_becomes_a_profile_and_is_deleted(mien, clip, stranger_call):
    with mien.serve() as server:
        response = server.upload(AWKWARD_NAME, clip(STRANGER, 16, seed=5))
        assert (response.status_code, response.json()["status"]) == (202, "processing")
        path = f"/v1/profiles/{response.json()['id']}"
        too_early = server.http.post("/v1/sessions", json={"profile_id": response.json()["id"]})
        assert too_early.json()["error"]["code"] == "profile_not_ready"
        wait_for(lambda: server.http.get(path).json()["progress"] > 0)

    with mien.serve() as server:
        profile = server.settled(response.json()["id"])
        assert (profile["status"], profile["name"]) == ("ready", AWKWARD_NAME)
        wait_for(lambda: not list((mien.home / "uploads").iterdir()))
        assert mien.json("verify", AWKWARD_NAME, stranger_call)["verdict"] == "genuine"
        assert AWKWARD_NAME in mien.run("profiles", expect=0).stdout
        assert server.http.delete(path).status_code == 204
        assert server.http.get(path).status_code == 404


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"faces": 0}, "no_face"),
        ({"audio_track": False}, "no_audio_track"),
        ({}, "too_little_speech"),
    ],
)
def test_unusable_footage_fails_with_its_cause(server, clip, options, code):
    profile = server.settled(server.upload("new", clip(**options)).json()["id"])
    assert (profile["status"], profile["error"]["code"]) == ("failed", code)
    assert str(server.mien.home) not in profile["error"]["message"]
    assert not list((server.mien.home / "uploads").iterdir())


def test_an_incomplete_form_stores_nothing(server, clip):
    before = server.http.get("/v1/profiles").json()
    refusals = (
        server.upload("a", clip(), consent="no"),
        server.upload("", clip()),
        server.http.post("/v1/profiles", json={}),
    )
    codes = [response.json()["error"]["code"] for response in refusals]
    assert codes == ["consent_required", "invalid_name", "unsupported_media_type"]
    assert server.http.get("/v1/profiles").json() == before


@pytest.mark.parametrize(("has_key", "status"), [(True, 413), (False, 401)])
def test_a_huge_upload_is_refused_before_it_is_sent(server, has_key, status):
    connection = http.client.HTTPConnection(server.url.removeprefix("http://"), timeout=30)
    headers = {"Content-Length": str(10**10), "Content-Type": "multipart/form-data; boundary=x"}
    connection.request("POST", "/v1/profiles", headers=headers | bearer(server.key * has_key))
    assert connection.getresponse().status == status
    connection.close()
