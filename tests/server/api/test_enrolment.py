"""Enrolment by upload and by link, over HTTP."""

import http.client

import pytest

from common.errors import MienError
from profiles.names import unknown_profile
from server.api.routes import profiles
from server.tables import Credential
from streaming.synthetic import STRANGER
from tests.support import bearer, code_of, wait_for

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


@pytest.mark.parametrize("path", ["/v1/profiles", "/v1/enrolments"])
@pytest.mark.parametrize(
    "query", ["name=", "search=%20", "status=", "created_after=20270103", "search=a&search=b"]
)
def test_an_empty_or_ambiguous_filter_is_refused(server, path, query):
    assert code_of(server.http.get(f"{path}?{query}")) == "invalid_request"


def test_a_refusal_is_audited_and_an_agent_removes_it_and_keeps_the_link(server, clip):
    agent = bearer(server.mien.json("keys", "create", "desk")["key"])
    link = server.http.post("/v1/enrolments", json={"name": "Linked"}, headers=agent).json()
    path = f"/v1/enrolments/{link['id']}"
    sent = server.upload("", clip(faces=0), to=f"{path}/upload", token=link["token"]).json()
    failed = server.settled(sent["profile_id"])["id"]
    entries = server.http.get("/v1/audit", params={"subject": failed}).json()["data"]
    assert [x["action"] for x in entries] == ["profile.create.refused", "profile.create.asked"]

    def remove(profile_id, **params):
        return server.http.delete(f"/v1/profiles/{profile_id}", params=params, headers=agent)

    assert code_of(remove(server.profile("owner")["id"])) == "forbidden"
    assert code_of(remove(failed, sessions="erase")) == "forbidden"
    assert code_of(remove(failed, session="erase")) == "invalid_request"
    assert remove(failed).status_code == 204
    seen = server.http.get(path, headers=bearer(link["token"])).json()
    assert (seen["status"], seen["tries_left"], "vouched_by" in seen) == ("failed", 4, False)
    [listed] = server.http.get("/v1/enrolments?search=LINK&status=failed").json()["data"]
    assert listed == {**seen, "vouched_by": "desk", "reference": None}

    assert "withdrawn: 1" in server.mien.run("keys", "revoke", "desk", expect=0).stdout
    assert server.http.get(path, headers=bearer(link["token"])).status_code == 401


def test_an_export_that_fails_half_way_is_an_error(services, monkeypatch):
    def erased_meanwhile(_db, profile_id, file, _evidence):
        file.write(b"PK")
        raise unknown_profile(profile_id)

    monkeypatch.setattr("server.people.service.write_export", erased_meanwhile)
    with pytest.raises(MienError):  # here, and not after the answer has begun
        profiles.export_profile(Credential(name="admin"), services.profiles.all()[0].id, services)
