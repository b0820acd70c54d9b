import pytest

import profiles.database
from profiles.tables import Clip, Profile
from server.sessions.store import SessionRequest
from server.settings import load_settings
from server.workspace import Workspace
from streaming.feature_stream import seconds_of
from streaming.file_source import MediaFile
from streaming.verifier import Verifier
from tests.support import stop_clock


@pytest.fixture
def workspace(request, mien, runner):
    is_shared = getattr(request, "param", None) == "postgresql"
    shared = request.getfixturevalue("enrolled_on_postgres")() if is_shared else {}
    opened = Workspace(load_settings(home=mien.home, **shared))
    yield opened
    opened.database.kw["bind"].dispose()


@pytest.fixture(scope="session")
def enrolled_on_postgres(enrolled_home, postgres):
    """Makes the settings for a new database that holds the enrolled people, and their secret."""
    source = Workspace(load_settings(home=enrolled_home))

    def make():
        url = postgres.new_url()
        database = profiles.database.connect(url, source.keyring.database_key)
        with source.database() as old, database.begin() as new:
            for table in (Profile.__table__, Clip.__table__):
                new.execute(table.insert(), old.execute(table.select()).mappings().all())
        database.kw["bind"].dispose()
        return {"database_url": url, "secret_key": source.settings.secret_file.read_text()}

    return make


@pytest.fixture
def new_session(workspace):
    def create(name="owner", liveness="attested", **options):
        profile_id = name and workspace.find_profile(name).id
        wanted = SessionRequest(profile_id=profile_id, liveness=liveness, **options)
        return workspace.sessions.create(wanted).id

    return create


@pytest.fixture(scope="session")
def seconds(runner, owner_call, stranger_call):
    videos = {"owner": owner_call, "stranger": stranger_call}
    return {who: list(seconds_of(MediaFile(video), runner)) for who, video in videos.items()}


@pytest.fixture
def record_call(workspace, examiner, seconds):
    """Stores a connection as a call's worker does, without the replay check."""

    def record(session_id, who="owner"):
        before = workspace.lifecycle.go_live(session_id)
        verifier = Verifier(examiner, before.tally, before.seconds)
        for second in seconds[who]:
            step = verifier.step(second)
            workspace.lifecycle.record(
                session_id, before.connection, step, verifier.fingerprint, second
            )
        return verifier

    return record


@pytest.fixture
def travel(monkeypatch):
    """Stops this process's clock, and moves it on."""
    return stop_clock(monkeypatch, profiles.database.now())
