"""`mien backup` and `mien restore`."""

import os
import tracemalloc
from contextlib import ExitStack

import pytest
from sqlalchemy import MetaData, Text, cast, insert, select

from common.errors import MienError
from profiles.tables import Clip
from server.services import Services, open_backups
from server.sessions.store import SessionRequest
from server.settings import load_settings
from storage.backup import parts_of
from storage.backup_file import MAGIC, read_parts, write_parts
from tests.support import DESK, Mien, refused_with


def back_up(services, path):
    open_backups(services.settings).create(path, "a test")


def restore(services, path):
    open_backups(services.settings).restore(path, "a test")


@pytest.fixture
def secret(mien):
    return (mien.home / "secret.key").read_text().strip()


@pytest.fixture
def installation(secret, tmp_path_factory):
    """Makes an empty one that has the same secret."""
    with ExitStack() as stack:

        def make(database_url=None):
            home = tmp_path_factory.mktemp("empty")
            made = Services(load_settings(home=home, secret_key=secret, database_url=database_url))
            stack.callback(made.close)
            return made

        yield make


@pytest.fixture
def backup(services, new_session, record_call, tmp_path):
    """Of an installation with a finished call, and a first contact that is going on."""
    session_id = new_session(reference="case 7", metadata={"b": "ü\n", "a": "null"})
    record_call(session_id)
    services.lifecycle.end(session_id, "completed")
    record_call(new_session(None))
    back_up(services, tmp_path / "backup")
    return tmp_path / "backup"


def contents(services):
    """Of every table that the database has. JSON is compared as text, in which null is not NULL."""
    stored = MetaData()
    engine = services.database.kw["bind"]
    stored.reflect(engine)
    with engine.connect() as connection:
        return {
            name: {
                tuple(row)
                for row in connection.execute(
                    select(*(cast(x, Text) if str(x.type) == "JSON" else x for x in table.columns))
                )
                if "installation" not in row  # the audit entry of a backup or a restore
            }
            for name, table in stored.tables.items()
        }


def refusal(services, path):
    before = contents(services)
    with pytest.raises(MienError) as refused:
        restore(services, path)
    assert contents(services) == before
    return refused.value.message


def test_a_restored_installation_scores_the_same(mien, secret, owner_call, tmp_path):
    file = tmp_path / "backup"
    empty = Mien(tmp_path)
    assert "secret.key, which is not in it" in mien.run("backup", file, expect=0).stdout
    assert file.stat().st_mode & 0o077 == 0
    assert "(profiles: 1," in empty.run("restore", file, expect=0, MIEN_SECRET_KEY=secret).stdout
    before = mien.json("verify", "owner", owner_call)
    assert before["windows"]
    assert empty.json("verify", "owner", owner_call, MIEN_SECRET_KEY=secret) == before


def test_every_row_goes_to_either_database_and_back(services, backup, installation, database_url):
    there = installation(database_url)
    back = installation()
    restore(there, backup)
    back_up(there, backup)
    restore(back, backup)
    assert contents(services) == contents(there) == contents(back)
    assert all(contents(back)[name] for name in ("clips", "events", "traces", "outbox", "audit"))


@pytest.mark.slow
def test_it_holds_one_moment_and_lets_writers_go_on(
    backup, installation, database_url, monkeypatch
):
    busy = installation(database_url)
    restored = installation()
    restore(busy, backup)
    before = contents(busy)

    def after_a_write(connection, table):
        busy.sessions.create(SessionRequest(), DESK)
        return parts_of(connection, table)

    monkeypatch.setattr("storage.backup.parts_of", after_a_write)
    back_up(busy, backup)
    restore(restored, backup)
    assert contents(restored) == before != contents(busy)


def test_a_faulty_file_changes_nothing(services, backup, installation, database_url):
    empty = installation(database_url)
    whole = backup.read_bytes()
    key = services.keyring.database_key
    header, *parts = read_parts(backup, key)
    write_parts(backup, key, [{**header, "revision": "9999"}, *parts])
    assert "newer version" in refusal(empty, backup)
    write_parts(backup, bytes(64), [header, *parts])
    assert "another secret" in refusal(empty, backup)

    last_part = len(whole) - whole[::-1].index(b"\0\0\0") - 3
    flipped = whole[:-99] + bytes([whole[-99] ^ 1]) + whole[-98:]
    for faulty in (MAGIC, whole[: len(whole) // 2], whole[:last_part], whole[:-1], flipped):
        backup.write_bytes(faulty)
        assert "cut short or damaged" in refusal(empty, backup)
    backup.write_bytes(b"")
    assert "not a file from" in refusal(empty, backup)

    backup.write_bytes(whole)
    restore(empty, backup)
    assert "in use" in refusal(empty, backup)


def test_it_is_unreadable_and_replaces_only_a_backup(services, backup, secret):
    assert b"case 7" not in backup.read_bytes()
    with refused_with("bad_backup"):
        back_up(services, services.settings.secret_file)
    assert secret in services.settings.secret_file.read_text()


def test_any_text_goes_to_either_database_and_back(installation, database_url, tmp_path):
    first = installation()
    there = installation(database_url)
    back = installation()
    session_id = first.sessions.create(SessionRequest(reference="a\0b\1"), DESK).session_id
    for source, target in ((first, there), (there, back)):
        back_up(source, tmp_path / "backup")
        restore(target, tmp_path / "backup")
        assert target.sessions.get(session_id).reference == "a\0b\1"


def test_an_empty_installation_never_replaces_a_backup(backup, installation):
    before = backup.read_bytes()
    with refused_with("nothing_to_back_up"):
        back_up(installation(), backup)
    assert backup.read_bytes() == before


def test_a_failed_backup_leaves_the_last_one(tmp_path):
    write_parts(tmp_path / "backup", bytes(64), [{"n": 1}])
    with pytest.raises(ZeroDivisionError):
        write_parts(tmp_path / "backup", bytes(64), ({"n": 1 / n} for n in (1, 0)))
    assert list(tmp_path.iterdir()) == [tmp_path / "backup"]
    assert list(read_parts(tmp_path / "backup", bytes(64))) == [{"n": 1}]


@pytest.mark.slow
def test_memory_does_not_grow_with_the_database(backup, installation, database_url):
    large = installation(database_url)
    empty = installation()
    restore(large, backup)
    profile_id = large.profiles.find("owner").id
    with large.database.begin() as db:
        for position in range(10, 110):
            clip = {"profile_id": profile_id, "position": position, "features": os.urandom(10**6)}
            db.execute(insert(Clip).values(**clip, features_version=3))
    tracemalloc.start()
    try:
        back_up(large, backup)
        restore(empty, backup)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < backup.stat().st_size / 3
