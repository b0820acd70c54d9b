"""What lies on the disk, for how long, and what an export holds."""

import json
import sqlite3
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import timedelta

import pytest
from sqlalchemy import func, select, text

from detector.errors import MienError
from detector.features import Features
from profiles.paging import Paging
from server.sessions.first_contact import enrol_caller
from server.tables import Trace
from tests.postgres import on_both_databases
from tests.support import wait_for

SEALED = (
    "profiles.name",
    "profiles.reference",
    "clips.features",
    "traces.fingerprint",
    "traces.features",
)


def on_disk(home):
    return b"".join(file.read_bytes() for file in home.rglob("*") if file.is_file())


def stored_pieces(workspace):
    """Bits of each encrypted value, as they lie in the file."""
    with workspace.database() as db:
        values = [
            value
            for table, column in (name.split(".") for name in SEALED)
            for value in db.scalars(text(f"select {column} from {table} where {column} not null"))
        ]
    return [value[at : at + 16] for value in values for at in range(0, len(value) - 15, 50_000)]


def count_traces(workspace, *conditions):
    with workspace.database() as db:
        return db.scalar(select(func.count()).select_from(Trace).where(*conditions))


def test_nothing_of_a_person_lies_in_the_open(workspace, examiner, new_session, record_call):
    verifier = record_call(new_session(None))
    clip = workspace.profiles.clips(workspace.find_profile("owner").id)[0]
    workspace.invitations.create("Zoë Unmistakable", "a key", timedelta(days=1))
    disk = on_disk(workspace.settings.home)
    for array in (examiner.reference.adapter, clip.landmarks, verifier.fingerprint):
        assert array.tobytes()[64:96] not in disk
    assert b"Unmistakable" not in disk
    assert (workspace.settings.home / "secret.key").stat().st_mode & 0o077 == 0


def test_another_secret_is_refused_and_harms_nothing(mien):
    refusal = mien.json("profiles", expect=2, MIEN_SECRET_KEY="another secret " * 3)
    assert refusal["error"]["code"] == "wrong_secret"
    secret = (mien.home / "secret.key").read_text()
    (mien.home / "secret.key").unlink()
    assert "MIEN_SECRET_KEY" in mien.run("report", "key", expect=2).stderr
    assert mien.json("profiles", expect=2)["error"]["code"] == "no_secret"
    assert not (mien.home / "secret.key").exists()
    assert mien.json("profiles", MIEN_SECRET_KEY=secret)["data"][0]["name"] == "owner"


def test_erasure_leaves_not_even_the_encrypted_bytes(mien, workspace, new_session, record_call):
    past, live = new_session(), new_session()
    record_call(past)
    workspace.lifecycle.end(past, "completed")
    record_call(live)
    pieces = stored_pieces(workspace)
    disk = on_disk(mien.home)
    assert sum(piece in disk for piece in pieces) > 0.9 * len(pieces) > 30

    mien.run("profiles", "delete", "owner", expect=0)  # while this process has the database open
    disk = on_disk(mien.home)
    assert not any(piece in disk for piece in pieces)
    kept = [workspace.sessions.get(session_id) for session_id in (past, live)]
    assert [(x.profile_id, x.state) for x in kept] == [(None, "completed"), (None, "cancelled")]
    assert kept[0].verdict == "genuine"
    with pytest.raises(MienError, match="has ended"):
        record_call(live)


def test_an_erasure_during_a_backup_is_finished_after_it(workspace):
    pieces, home = stored_pieces(workspace), workspace.settings.home
    with closing(sqlite3.connect(home / "mien.db")) as backup:
        backup.execute("begin")
        backup.execute("select * from clips").fetchone()
        workspace.eraser.erase_profile(workspace.find_profile("owner").id, "a key")
    assert any(piece in on_disk(home) for piece in pieces)
    workspace.eraser.sweep(timedelta(30), timedelta(100))
    assert not any(piece in on_disk(home) for piece in pieces)


@on_both_databases
def test_an_erasure_amid_calls_leaves_no_trace(workspace, new_session, record_call):
    def call_until_refused():
        with suppress(MienError):
            while True:
                record_call(new_session())

    with ThreadPoolExecutor() as pool:
        calls = [pool.submit(call_until_refused) for _ in range(3)]
        wait_for(lambda: count_traces(workspace))
        workspace.eraser.erase_profile(workspace.find_profile("owner").id, "a key")
    assert [call.exception() for call in calls] == [None] * 3
    assert not count_traces(workspace)


@on_both_databases
def test_erasure_reaches_the_first_contact_that_made_the_profile(
    workspace, new_session, record_call
):
    record_call(session_id := new_session(None))
    record_call(session_id)
    workspace.lifecycle.end(session_id, "completed")
    profile = enrol_caller(workspace.jobs, session_id, "newcomer", True, "a key")
    assert count_traces(workspace)
    workspace.eraser.erase_profile(profile.id, "a key")
    assert not count_traces(workspace)


@on_both_databases
def test_each_kind_of_record_goes_when_its_time_is_up(workspace, new_session, record_call, travel):
    record_call(session_id := new_session(None))
    workspace.lifecycle.end(session_id, "completed")

    def after(days):
        travel(days=days)
        workspace.eraser.sweep(timedelta(30), timedelta(100))
        features = count_traces(workspace, Trace.features.is_not(None))
        return bool(features), bool(count_traces(workspace)), len(workspace.profiles.all())

    assert after(0.9) == (True, True, 1)
    assert after(0.2) == (False, True, 1)
    with pytest.raises(MienError, match="over a day old"):
        enrol_caller(workspace.jobs, session_id, "newcomer", True, "a key")
    assert after(30) == (False, False, 1)
    new_session()  # using a profile renews it
    assert after(99)[2] == 1
    assert after(2)[2] == 0
    latest = workspace.audit.page(Paging(1), None).rows[0]
    assert (latest.actor, latest.action) == ("retention", "profile.erase")


def test_an_export_holds_one_persons_data_and_no_others(mien, workspace, new_session, record_call):
    record_call(own := new_session(reference="case 1"))
    record_call(other := new_session(None), "stranger")
    mien.run("profiles", "export", "owner", path := mien.home / "owner.zip", expect=0)
    with zipfile.ZipFile(path) as archive:
        assert json.loads(archive.read("profile.json"))["name"] == "owner"
        assert len(Features.from_bytes(archive.read("clips/2.safetensors"))) == 250
        assert json.loads(archive.read(f"sessions/{own}/session.json"))["reference"] == "case 1"
        assert json.loads(archive.read("audit.json"))[0]["action"] == "profile.create"
        assert sum("fingerprint" in name for name in archive.namelist()) == 7
        assert not any(other in name for name in archive.namelist())
