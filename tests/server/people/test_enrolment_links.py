"""The life of an enrolment link. No video is measured: each test ends the jobs itself."""

import io
from datetime import timedelta

import pytest
from pydantic import SecretStr

from common.errors import MienError
from common.times import now
from server.auth.credentials import STAFF, Credentials
from server.people.enrolment_links import MAX_TRIES, InvitationFilter, Invitations
from storage.paging import Paging
from tests.fixtures.postgres import on_both_databases
from tests.support import refused_with

DAY = timedelta(days=1)
REFUSAL = MienError("no_face", "No face is in view.")


def new_key(services, name="desk", expires_at=None):
    secret = services.credentials.issue("agent", name, expires_at)[1]
    return services.credentials.authorise(secret, STAFF, None)


def upload(services, link):
    return services.invitations.use(link, True, [("a\u202e.mp4", io.BytesIO(b"video"))]).profile


def listed(invitations, **only):
    return [link.name for link in invitations.page(Paging(50), InvitationFilter(**only)).rows]


@on_both_databases
def test_failures_do_not_pile_up_and_erasing_one_keeps_the_link(services):
    link, _ = services.invitations.create("new", new_key(services), DAY)
    for _ in range(MAX_TRIES - 1):
        job = upload(services, link)
        assert job.upload_names == ["a\\u202e.mp4"]
        services.jobs.fail(job, REFUSAL)
    assert [profile.id for profile in services.profiles.all() if profile.name == "new"] == [job.id]
    services.people.erase(job.id, "an admin")
    services.jobs.fail(upload(services, link), REFUSAL)
    with refused_with("link_used"):
        upload(services, link)

    services.profiles.submit("new", [], True, "desk")
    assert [profile.status for profile in services.profiles.all()] == ["processing", "ready"]
    assert listed(services.invitations, status="failed") == ["new"]


@on_both_databases
def test_withdrawing_a_link_discards_the_video_that_is_being_measured(services):
    link, token = services.invitations.create("new", new_key(services), DAY)
    upload(services, link)
    job = services.jobs.claim()
    assert listed(services.invitations, status="processing") == ["new"]
    services.invitations.withdraw(link.id, "desk")
    assert not (services.jobs.renew(job, 0.5) or services.jobs.uploads.names())
    assert listed(services.invitations) == []
    with pytest.raises(MienError) as refusal:
        services.credentials.authorise(token, ["invitee"], link.id)
    assert refusal.value.code == "unauthorized"


def test_a_link_dies_with_a_revoked_key_but_outlives_a_sign_in(services, travel):
    def with_setting(key):
        credentials = Credentials(services.database, SecretStr(key))
        maker = credentials.authorise(key, STAFF, None)
        return Invitations(services.database, services.jobs, credentials), maker

    before, configured = with_setting("the old key")
    signed_in = new_key(services, "the operator", now() + timedelta(hours=12))
    revoked = new_key(services, "the operator", now() + timedelta(hours=12))
    before.create("by a sign-in", signed_in, 3 * DAY)
    before.create("by a revoked key", revoked, 3 * DAY)
    orphan, _ = before.create("by the setting", configured, 3 * DAY)
    assert before.revoke_with_links(revoked, "an admin") == 1
    travel(days=1)
    assert sorted(listed(before, status="open")) == ["by a sign-in", "by the setting"]

    after, _ = with_setting("the new key")
    assert listed(after) == ["by a sign-in"]
    with refused_with("enrolment_not_found"):
        after.use(orphan, True, [])
    travel(days=3)
    assert listed(after, status="expired") == ["by a sign-in"]


def test_a_link_that_expires_during_the_measuring_still_gives_the_outcome(services, travel):
    link, token = services.invitations.create("new", new_key(services), timedelta(minutes=1))
    job = upload(services, link)
    travel(minutes=5)
    services.jobs.fail(job, REFUSAL)
    services.credentials.authorise(token, ["invitee"], link.id)
    assert services.invitations.get(link.id).tries_left == 0
    with pytest.raises(MienError, match="expired"):
        upload(services, link)
