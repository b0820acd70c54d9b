import io

import pytest

from profiles.consent import Origin, begin_profile
from profiles.duplicates import Duplicates
from profiles.jobs import EnrolmentJobs
from profiles.service import ProfileService
from profiles.uploads import UploadFolder
from server.settings import load_settings, open_models
from storage.database import connect


@pytest.fixture
def database(database_url):
    opened = connect(database_url, bytes(64))
    yield opened
    opened.kw["bind"].dispose()


@pytest.fixture
def machine(database, tmp_path, loaded_models):
    """Gives the jobs as a replica with a data folder of that name sees them."""

    def named(name):
        (tmp_path / name).mkdir(exist_ok=True)
        return EnrolmentJobs(
            database,
            UploadFolder(tmp_path / name / "uploads"),
            Duplicates(database, loaded_models, is_on=True),
        )

    return named


@pytest.fixture
def jobs(machine):
    return machine("here")


@pytest.fixture
def profiles(database, jobs):
    return ProfileService(database, open_models(load_settings()), jobs)


@pytest.fixture
def submit(jobs):
    def one(name="someone", videos=1, also=None):
        profile = begin_profile(name, True, Origin(method="upload", vouched_by="a key"))
        jobs.submit(profile, [("../../video.mp4", io.BytesIO(b"video"))] * videos, also)
        return profile

    return one
