"""Enrolment jobs and their uploads, on one machine and on several."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from common.errors import MienError
from common.times import now
from profiles import uploads
from profiles.upload_jobs import LEASE, LOST_AFTER
from tests.support import refused_with


def test_a_job_goes_to_one_worker_until_its_lease_lapses(jobs, submit, travel):
    profile = submit()
    first = jobs.claim()
    assert (first.id, jobs.claim(), jobs.renew(first, 0.5)) == (profile.id, None, True)
    travel(seconds=LEASE.seconds + 1)
    second = jobs.claim()
    assert (second.attempts, jobs.renew(first, 0.6)) == (2, False)
    jobs.release(second, counts=False)
    assert jobs.claim().attempts == 2


def test_a_job_is_claimed_only_where_its_upload_lies(jobs, machine, submit):
    uploaded = submit()
    from_a_call = submit(videos=0)
    other = machine("there")
    assert (other.claim().id, other.claim()) == (from_a_call.id, None)
    assert (jobs.claim().id, jobs.claim()) == (uploaded.id, None)


def test_workers_that_race_share_the_jobs_out(jobs, submit):
    submitted = [submit(videos=0).id for _ in range(12)]
    with ThreadPoolExecutor(4) as workers:
        shares = workers.map(lambda _: [job.id for job in iter(jobs.claim, None)], range(4))
    assert sorted(one for share in shares for one in share) == sorted(submitted)


def test_a_job_fails_when_its_machine_stays_away(jobs, machine, submit, travel, profiles):
    began = now()
    profile = submit()
    other = machine("there")

    def error(watching_since):
        other.mark_uploads_seen()
        other.fail_lost_uploads(watching_since)
        return profiles.get(profile.id).error

    travel(seconds=LOST_AFTER.seconds)
    jobs.mark_uploads_seen()
    travel(seconds=1)
    assert error(began) is None  # a long queue is no fault
    travel(seconds=LOST_AFTER.seconds)
    assert error(watching_since=now()) is None  # all were down
    assert error(began)["code"] == "upload_lost"
    jobs.discard_stray_uploads()  # it is back after all
    assert not jobs.uploads.names()


def test_a_failure_is_final_and_takes_the_upload(jobs, submit, profiles):
    profile = submit()
    assert [path.read_bytes() for path in jobs.uploads.folder.glob("*/*")] == [b"video"]
    jobs.fail(profile, MienError("no_face", "None."))
    jobs.fail(profile, MienError("enrolment_failed", "Stopped."))
    assert profiles.get(profile.id).error["code"] == "no_face"
    assert not jobs.uploads.names()


def test_only_uploads_without_a_job_are_swept(jobs, submit, database):
    erased_elsewhere = submit()
    waiting = submit(also=lambda _: jobs.discard_stray_uploads())  # before it has its row
    with database.begin() as db:
        db.delete(erased_elsewhere)
    (jobs.uploads.folder / "half-copied").mkdir()
    jobs.discard_stray_uploads()
    [video] = jobs.upload_paths(waiting)
    assert (video.read_bytes(), jobs.uploads.names()) == (b"video", {video.parent.name})


def test_an_upload_is_on_the_disk_before_it_is_acknowledged(jobs, submit, monkeypatch):
    synced = set()
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.add(os.fstat(descriptor).st_ino))
    [video] = jobs.upload_paths(submit())
    assert {path.stat().st_ino for path in (video, *video.parents[:3])} <= synced


@pytest.mark.parametrize(("limit", "value"), [("MAX_WAITING", 2), ("MAX_WAITING_BYTES", 14)])
def test_only_so_much_may_wait(jobs, submit, monkeypatch, limit, value):
    monkeypatch.setattr(uploads, limit, value)
    for _ in range(2):
        jobs.uploads.require_room(5)
        profile = submit()
    with refused_with("enrolments_full"):
        jobs.uploads.require_room(5)
    jobs.discard_uploads(profile)
    jobs.uploads.require_room(5)
