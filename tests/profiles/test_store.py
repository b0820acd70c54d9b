import io
from datetime import timedelta

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import server.tables  # noqa: F401  (adds the server's tables to the metadata)
from detector.errors import MienError
from profiles import jobs as jobs_module
from profiles.consent import Origin, begin_profile
from profiles.database import Table, connect
from profiles.jobs import EnrolmentJobs
from profiles.names import matching
from profiles.store import ProfileStore

ORIGIN = Origin(method="upload", vouched_by="a key")


@pytest.fixture
def database(database_url):
    opened = connect(database_url, bytes(64))
    yield opened
    opened.kw["bind"].dispose()


@pytest.fixture
def jobs(database, tmp_path):
    return EnrolmentJobs(database, tmp_path / "uploads")


def submit(jobs, name="someone"):
    profile = begin_profile(name, True, ORIGIN)
    jobs.submit(profile, [("../../video.mp4", io.BytesIO(b"video"))])
    return profile


def test_the_migrations_make_the_tables_that_the_code_expects(database):
    with database() as db:
        assert compare_metadata(MigrationContext.configure(db.connection()), Table.metadata) == []


def test_a_job_goes_to_one_worker_until_its_lease_lapses(jobs, monkeypatch):
    profile = submit(jobs)
    assert jobs.claim().id == profile.id
    assert jobs.claim() is None
    assert jobs.is_held(profile.id)

    later = jobs_module.now() + jobs_module.LEASE + timedelta(seconds=1)
    monkeypatch.setattr(jobs_module, "now", lambda: later)
    assert not jobs.is_held(profile.id)
    assert jobs.claim().attempts == 2


def test_a_failed_job_keeps_its_first_cause_and_no_upload(jobs, database, tmp_path):
    profile = submit(jobs)
    assert [path.read_bytes() for path in (tmp_path / "uploads").glob("*/*")] == [b"video"]
    jobs.fail(profile, MienError("no_face", "None."))
    jobs.fail(profile, MienError("enrolment_failed", "Stopped."))
    assert ProfileStore(database).get(profile.id).error["code"] == "no_face"
    assert not list((tmp_path / "uploads").iterdir())


def test_only_uploads_without_a_job_are_swept(jobs, database, tmp_path, monkeypatch):
    waiting, deleted = submit(jobs), submit(jobs)
    with database.begin() as db:
        db.delete(deleted)
    monkeypatch.setattr(jobs_module, "STRAY_UPLOAD_AGE", timedelta(seconds=-5))
    jobs.discard_stray_uploads()
    assert list((tmp_path / "uploads").glob("*/*")) == jobs.upload_paths(waiting)


def test_an_accent_is_found_however_it_was_typed(jobs, database):
    profile = submit(jobs, " Zoe\u0308 ")
    assert [found.id for found in matching("Zo\u00eb", ProfileStore(database).all())] == [
        profile.id
    ]


@pytest.mark.parametrize("name", ["", "  ", "\u200b", "a\x1b[2J", "two\nlines", "x" * 201])
def test_a_name_must_be_printable(name):
    with pytest.raises(MienError, match="printable"):
        begin_profile(name, True, ORIGIN)
