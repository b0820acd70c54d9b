"""Enrolment jobs and their uploads, on one machine and on several."""

import os
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from common.errors import MienError
from common.times import now
from profiles import jobs as jobs_module
from profiles import uploads
from profiles.jobs import LEASE, STRANDED_AFTER
from profiles.store import ProfileStore

MOMENT = timedelta(seconds=1)


@pytest.fixture
def later(monkeypatch):
    return lambda span: monkeypatch.setattr(jobs_module, "now", lambda: now() + span)


def test_a_job_goes_to_one_worker_until_its_lease_lapses(jobs, submit, later):
    profile = submit()
    first = jobs.claim()
    assert (first.id, jobs.claim(), jobs.renew(first, 0.5)) == (profile.id, None, True)
    later(LEASE + MOMENT)
    second = jobs.claim()
    assert (second.attempts, jobs.renew(first, 0.6)) == (2, False)
    jobs.release(second, counts=False)
    assert jobs.claim().attempts == 2


def test_a_job_is_claimed_only_where_its_upload_lies(jobs, machine, submit):
    uploaded, from_a_call = submit(), submit(videos=0)
    other = machine("there")
    assert (other.claim().id, other.claim()) == (from_a_call.id, None)
    assert (jobs.claim().id, jobs.claim()) == (uploaded.id, None)


def test_workers_that_race_share_the_jobs_out(jobs, submit):
    submitted = [submit(videos=0).id for _ in range(12)]
    with ThreadPoolExecutor(4) as workers:
        shares = workers.map(lambda _: [job.id for job in iter(jobs.claim, None)], range(4))
    assert sorted(one for share in shares for one in share) == sorted(submitted)


def test_a_job_fails_when_its_machine_stays_away(jobs, machine, submit, later, database):
    began, profile, other = now(), submit(), machine("there")

    def error_after(spans, watching_since=began):
        later(spans * (STRANDED_AFTER + MOMENT))
        other.vouch_for_uploads()
        other.fail_the_stranded(watching_since)
        return ProfileStore(database).get(profile.id).error

    later(STRANDED_AFTER)
    jobs.vouch_for_uploads()
    assert error_after(1) is None  # a long queue is no fault
    assert error_after(3, watching_since=began + 3 * STRANDED_AFTER) is None  # all were down
    assert error_after(3)["code"] == "upload_lost"
    jobs.discard_stray_uploads()  # it is back after all
    assert not jobs.shelf.names()


def test_a_failure_is_final_and_takes_the_upload(jobs, submit, database):
    profile = submit()
    assert [path.read_bytes() for path in jobs.shelf.folder.glob("*/*")] == [b"video"]
    jobs.fail(profile, MienError("no_face", "None."))
    jobs.fail(profile, MienError("enrolment_failed", "Stopped."))
    assert ProfileStore(database).get(profile.id).error["code"] == "no_face"
    assert not jobs.shelf.names()


def test_only_uploads_without_a_job_are_swept(jobs, submit, database):
    erased_elsewhere = submit()
    waiting = submit(also=lambda _: jobs.discard_stray_uploads())  # before it has its row
    with database.begin() as db:
        db.delete(erased_elsewhere)
    (jobs.shelf.folder / "half-copied").mkdir()
    jobs.discard_stray_uploads()
    [video] = jobs.upload_paths(waiting)
    assert (video.read_bytes(), jobs.shelf.names()) == (b"video", {video.parent.name})


def test_an_upload_is_on_the_disk_before_it_is_acknowledged(jobs, submit, monkeypatch):
    synced = set()
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.add(os.fstat(descriptor).st_ino))
    [video] = jobs.upload_paths(submit())
    assert {path.stat().st_ino for path in (video, *video.parents[:3])} <= synced


@pytest.mark.parametrize(("limit", "value"), [("MAX_WAITING", 2), ("MAX_WAITING_BYTES", 14)])
def test_only_so_much_may_wait(jobs, submit, monkeypatch, limit, value):
    monkeypatch.setattr(uploads, limit, value)
    for _ in range(2):
        jobs.shelf.require_room(5)
        profile = submit()
    with pytest.raises(MienError, match="Too many enrolments"):
        jobs.shelf.require_room(5)
    jobs.discard_uploads(profile)
    jobs.shelf.require_room(5)
