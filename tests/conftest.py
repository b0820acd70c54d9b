"""Shared fixtures. Media is generated; the networks, the database and the server are real."""

import os
import shutil
from contextlib import suppress
from dataclasses import replace
from importlib import metadata, util
from pathlib import Path

import pytest
from hypothesis import settings

from common.files import digest_of
from detector.features import Features
from detector.runners.base import CpuRunner
from detector.runners.model_store import ModelStore
from detector.weights.checkpoint import Checkpoint
from detector.weights.downloads import DLIB_RESNET
from server.services import Services
from server.settings import load_settings
from streaming.features.stream import seconds_of
from streaming.media.file_source import MediaFile
from streaming.synthetic import OWNER, STRANGER, write_clip
from tests.fixtures.postgres import Postgres, programs
from tests.support import SMALL, Mien, Server

pytest_plugins = ["tests.fixtures.installation", "tests.fixtures.webhook_receiver", "tests.sharing"]

settings.register_profile("quick", max_examples=60, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

# Whatever the developer has configured, a test must never reach their own profiles.
for name in list(os.environ):
    if name.startswith("MIEN_") and name not in ("MIEN_MODELS", "MIEN_CORPUS"):
        del os.environ[name]
# A server that falls behind scores late and sheds nothing, so no verdict depends on its speed.
os.environ["MIEN_MAX_LAG_SECONDS"] = "120"
# On a busy machine torch's threads spend most of their time waiting for each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """A wrong verdict is explained by the call's seconds, so a failure shows them."""
    report = yield
    server = getattr(item, "funcargs", {}).get("server")
    if report.failed and isinstance(server, Server):
        with suppress(Exception):  # the server may be what failed
            report.sections.append(("The newest session", server.newest_session_in_brief()))
    return report


def _skip_outside_ci(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def corpus():
    folder = os.environ.get("MIEN_CORPUS")
    if not folder or not Path(folder, "dev").is_dir():
        _skip_outside_ci("needs real faces: set MIEN_CORPUS to a folder with dev/ and sessions/")
    return Path(folder).absolute()


@pytest.fixture(scope="session")
def chromium_path():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        _skip_outside_ci("needs Chromium on PATH")
    return path


@pytest.fixture(scope="session")
def postgres():
    if not (programs() and util.find_spec("psycopg")):
        _skip_outside_ci("needs PostgreSQL's server programs, and mien[postgres]")
    with Postgres.running() as running:
        yield running


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    """Of an empty database. A test that takes it runs on both kinds."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'test.db'}"
    return request.getfixturevalue("postgres").new_url()


@pytest.fixture(scope="session")
def checkpoint():
    return Checkpoint.load()


@pytest.fixture(scope="session")
def models(checkpoint):
    fetched = ModelStore(load_settings().models, checkpoint)
    fetched.fetch()
    return fetched


@pytest.fixture(scope="session")
def all_models(models, made_once):
    """With the optional one, in a folder of their own. A package has the maker's very bytes."""

    def install(folder):
        for path in models.folder.glob("[!.]*.*"):
            (folder / path.name).symlink_to(path.absolute())
        package = metadata.distribution("face_recognition_models")
        source = package.locate_file(f"face_recognition_models/models/{DLIB_RESNET.file}")
        replace(models, folder=folder).install("face_encoder", source)

    return replace(models, folder=made_once("all models", install))


@pytest.fixture(scope="session")
def runner(models):
    return models.open("cpu").runner


@pytest.fixture(scope="session")
def exact(models):
    """The graphs that a GPU gets, with no int8."""
    return CpuRunner(models.graphs())


@pytest.fixture(scope="session")
def features_of(runner, made_once):
    """Tracks a video, once for each content."""

    def tracked(path):
        def track(folder):
            features = Features.join(list(seconds_of(MediaFile(path), runner)))
            (folder / "features").write_bytes(features.to_bytes())

        return Features.from_bytes((made_once(digest_of(path), track) / "features").read_bytes())

    return tracked


@pytest.fixture(scope="session")
def clip(made_once):
    """Makes a synthetic video, once for each set of arguments."""

    def make(persona=OWNER, seconds=4, **options):
        options = {"size": SMALL, "seed": 1, **options}

        def write(folder):
            write_clip(folder / f"{folder.name[:6]}.mp4", persona, seconds, **options)

        [video] = made_once((persona, seconds, sorted(options.items())), write).iterdir()
        return video

    return make


@pytest.fixture(scope="session")
def owner_call(clip):
    return clip(OWNER, 7)


@pytest.fixture(scope="session")
def stranger_call(clip):
    return clip(STRANGER, 7)


@pytest.fixture(scope="session")
def enrolled_home(tmp_path_factory, made_once, clip, runner):
    """A data folder in which the synthetic owner is enrolled as `owner`, by the command line."""
    videos = clip(OWNER, 10, seed=8), clip(OWNER, 10, seed=9)
    home = made_once(
        "enrolled", lambda home: Mien(home).run("enroll", "owner", *videos, "--consent", expect=0)
    )
    return shutil.copytree(home, tmp_path_factory.mktemp("enrolled") / "home")


@pytest.fixture
def mien(enrolled_home, tmp_path):
    """The command, on a copy of that folder."""
    return Mien(shutil.copytree(enrolled_home, tmp_path / "home"))


@pytest.fixture(scope="session")
def examiner(enrolled_home, loaded_models):
    services = Services(load_settings(home=enrolled_home), loaded_models)
    return services.profiles.examiner(services.profiles.find("owner").id)


@pytest.fixture(scope="module")
def server(enrolled_home, tmp_path_factory):
    """Every default check is on. Call `forget_calls` before showing it the same footage again."""
    home = shutil.copytree(enrolled_home, tmp_path_factory.mktemp("server") / "home")
    with Mien(home).serve() as running:
        yield running
