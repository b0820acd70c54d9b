"""What lies on the disk, for how long, and what an export holds."""

import io
import json
import sqlite3
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import timedelta

import pytest
from sqlalchemy import func, select, text

from common.errors import MienError
from detector.checks.talking_identity import TalkingIdentity
from detector.features import Features
from server.auth.credentials import digest_of_secret
from server.reports.report import build_report
from server.sessions.decisions import DecisionRequest
from server.sessions.store import SessionFilter
from server.tables import Credential, Trace
from storage.audit import AuditFilter
from storage.outbox import Message
from storage.paging import Paging
from tests.fixtures.postgres import on_both_databases
from tests.support import DESK, refused_with, wait_for

SEALED = (
    "profiles.name",
    "profiles.reference",
    "clips.features",
    "traces.fingerprint",
    "traces.features",
)


def on_disk(home):
    return b"".join(file.read_bytes() for file in home.rglob("*") if file.is_file())


def stored_pieces(services):
    """Bits of each encrypted value, as they lie in the file."""
    with services.database() as db:
        values = [
            value
            for table, column in (name.split(".") for name in SEALED)
            for value in db.scalars(text(f"select {column} from {table} where {column} not null"))
        ]
    return [value[at : at + 16] for value in values for at in range(0, len(value) - 15, 50_000)]


def count_traces(services, *conditions):
    with services.database() as db:
        return db.scalar(select(func.count()).select_from(Trace).where(*conditions))


def test_nothing_of_a_person_lies_in_the_open(services, examiner, new_session, record_call):
    judged = record_call(new_session(None))
    clip = services.profiles.clips(services.profiles.find("owner").id)[0]
    services.invitations.create(
        "Zoë Unmistakable", Credential(name="a key", digest="0"), timedelta(days=1)
    )
    disk = on_disk(services.settings.home)
    for array in (
        TalkingIdentity().enrolled(examiner.reference)["adapter"],
        clip.landmarks,
        judged[-1].fingerprint,
    ):
        assert array.tobytes()[64:96] not in disk
    assert b"Unmistakable" not in disk
    assert (services.settings.home / "secret.key").stat().st_mode & 0o077 == 0


def test_another_secret_is_refused_and_harms_nothing(mien):
    refusal = mien.json("profiles", expect=2, MIEN_SECRET_KEY="another secret " * 3)
    assert refusal["error"]["code"] == "wrong_secret"
    secret = (mien.home / "secret.key").read_text()
    (mien.home / "secret.key").unlink()
    assert "MIEN_SECRET_KEY" in mien.run("report", "key", expect=2).stderr
    assert mien.json("profiles", expect=2)["error"]["code"] == "no_secret"
    assert not (mien.home / "secret.key").exists()
    assert mien.json("profiles", MIEN_SECRET_KEY=secret)["data"][0]["name"] == "owner"


def test_erasure_leaves_not_even_the_encrypted_bytes(mien, services, new_session, record_call):
    past = new_session()
    live = new_session()
    record_call(past)
    services.lifecycle.end(past, "completed")
    record_call(live)
    pieces = stored_pieces(services)
    disk = on_disk(mien.home)
    assert sum(piece in disk for piece in pieces) > 0.9 * len(pieces) > 30

    mien.run("profiles", "delete", "owner", expect=0)  # while this process has the database open
    disk = on_disk(mien.home)
    assert not any(piece in disk for piece in pieces)
    kept = [services.sessions.get(session_id) for session_id in (past, live)]
    assert [(x.profile_id, x.state) for x in kept] == [(None, "completed"), (None, "cancelled")]
    assert kept[0].verdict == "genuine"
    with refused_with("session_ended"):
        record_call(live)


def test_an_erasure_during_a_backup_is_finished_after_it(services):
    pieces = stored_pieces(services)
    home = services.settings.home
    with closing(sqlite3.connect(home / "mien.db")) as backup:
        backup.execute("begin")
        backup.execute("select * from clips").fetchone()
        services.people.erase(services.profiles.find("owner").id, "a key")
    assert any(piece in on_disk(home) for piece in pieces)
    services.people.sweep(timedelta(30), timedelta(100))
    assert not any(piece in on_disk(home) for piece in pieces)


@on_both_databases
def test_an_erasure_amid_calls_leaves_no_trace(services, new_session, record_call):
    def call_until_refused():
        with suppress(MienError):
            while True:
                record_call(new_session())

    with ThreadPoolExecutor() as pool:
        calls = [pool.submit(call_until_refused) for _ in range(3)]
        wait_for(lambda: count_traces(services))
        services.people.erase(services.profiles.find("owner").id, "a key")
    assert [call.exception() for call in calls] == [None] * 3
    assert not count_traces(services)


@pytest.fixture
def enrolled_caller(services, new_session, record_call):
    """A profile that is being made from a first contact."""
    record_call(session_id := new_session(None, metadata={"who": "Unmistakable"}))
    record_call(session_id)
    services.lifecycle.end(session_id, "completed")
    return services.sessions.enrol_caller(session_id, "newcomer", True, DESK)


@on_both_databases
def test_erasure_reaches_the_first_contact_that_made_the_profile(services, enrolled_caller):
    assert count_traces(services)
    services.people.erase(enrolled_caller.id, "a key")
    assert not count_traces(services)


@on_both_databases
@pytest.mark.parametrize("is_removed_by_an_agent", [True, False])
def test_erasure_reaches_a_first_contact_whose_failed_profile_is_gone(
    services, enrolled_caller, is_removed_by_an_agent
):
    def found(**only):
        return services.sessions.page(Paging(9), SessionFilter(**only)).rows

    services.jobs.fail(enrolled_caller, MienError("enrolment_failed", "It died."))
    if is_removed_by_an_agent:
        services.profiles.remove_failed(enrolled_caller.id, "a key")
    person, namesake = (services.profiles.submit("newcomer", [], True, "a key") for _ in "ab")
    services.people.erase(namesake.id, "a key", with_sessions=True)
    assert found(search="newcomer") and count_traces(services)  # it could be the other's

    services.people.erase(person.id, "a key")
    [session] = found(profile_id=person.id)
    assert (session.labels, session.enrolment_name, count_traces(services)) == ({}, None, 0)


@on_both_databases
def test_each_kind_of_record_goes_when_its_time_is_up(services, new_session, record_call, travel):
    record_call(session_id := new_session(None))
    services.lifecycle.end(session_id, "completed")

    def after(days):
        travel(days=days)
        services.people.sweep(timedelta(30), timedelta(100))
        features = count_traces(services, Trace.features.is_not(None))
        return bool(features), bool(count_traces(services)), len(services.profiles.all())

    assert after(0.9) == (True, True, 1)
    assert after(0.2) == (False, True, 1)
    with pytest.raises(MienError, match="over a day old"):
        services.sessions.enrol_caller(session_id, "newcomer", True, DESK)
    assert after(30) == (False, False, 1)
    new_session()  # using a profile renews it
    assert after(99)[2] == 1
    assert after(2)[2] == 0
    latest = services.audit.page(Paging(1), AuditFilter()).rows[0]
    assert (latest.actor, latest.action) == ("retention", "profile.erase")


def test_an_export_holds_one_persons_data_and_no_others(mien, services, new_session, record_call):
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


@pytest.fixture
def noted(services, new_session):
    """Makes a completed session with a note, metadata and links that name its person."""

    def make(name="owner"):
        session_id = new_session(name, reference="case 1", metadata={"who": "Unmistakable"})
        tokens = services.sessions.renew_tokens(session_id, DESK)
        services.lifecycle.end(session_id, "completed")
        for outcome in ("escalate", "approve"):
            decision = DecisionRequest(outcome=outcome, note="Unmistakable rang")
            services.sessions.decide(session_id, decision, DESK)
        return session_id, tokens

    return make


def test_notes_and_metadata_are_encrypted_also_in_waiting_webhooks(services, noted):
    session_id, _ = noted()
    disk = on_disk(services.settings.home)
    assert session_id.encode() in disk
    assert b"Unmistakable" not in disk


@on_both_databases
def test_erasure_ends_tokens_and_removes_what_was_written(services, new_session, noted):
    profile_id = services.profiles.find("owner").id
    past, tokens = noted()
    other, others_tokens = noted(None)
    shared, _ = services.sessions.share(past, DESK)
    waiting = new_session(metadata={"who": "Unmistakable"})
    assert services.people.erase(profile_id, "a key") == [waiting]

    def holds(token):
        return services.credentials.still_holds(digest_of_secret(token))

    def listed(**only):
        return {x.id for x in services.sessions.page(Paging(9), SessionFilter(**only)).rows}

    def webhooks():
        with services.database() as db:
            return db.execute(select(Message.subject, Message.body)).all()

    assert not any(map(holds, (tokens.caller, tokens.agent, tokens.viewer, shared)))
    assert holds(others_tokens.viewer)
    assert {subject for subject, _ in webhooks()} == {past, waiting, other}
    assert {subject for subject, body in webhooks() if "Unmistakable" in body} == {other}
    report = build_report(services.database, past)
    assert "Unmistakable" not in json.dumps(report)
    assert (report["session"]["person_erased"], len(report["decisions"])) == (True, 2)
    with refused_with("person_erased"):
        services.sessions.renew_tokens(past, DESK)
    with refused_with("person_erased"):
        services.sessions.decide(past, DecisionRequest(outcome="reject", note="a name"), DESK)

    assert listed(profile_id=profile_id) == listed(person_erased=True) == {past, waiting}
    services.people.erase(profile_id, "a key", with_sessions=True)
    assert listed() == {subject for subject, _ in webhooks()} == {other}
    with refused_with("profile_not_found"):
        services.people.erase(profile_id, "a key", with_sessions=True)


@on_both_databases
def test_an_export_that_races_an_erasure_is_whole(services, new_session, record_call, noted):
    profile_id = services.profiles.find("owner").id
    record_call(session_id := new_session())
    services.lifecycle.end(session_id, "completed")
    noted()
    services.people.export(profile_id, before := io.BytesIO(), "a key")

    class Raced(io.BytesIO):
        def write(self, content):
            if not self.getvalue():
                services.people.erase(profile_id, "a key", with_sessions=True)
            return super().write(content)

    def contents(file):
        with zipfile.ZipFile(file) as archive:
            sizes = {entry.filename: entry.file_size for entry in archive.infolist()}
        return sizes | {"audit.json": None}  # which the first export adds to

    services.people.export(profile_id, raced := Raced(), "a key")
    assert contents(raced) == contents(before)
    assert not services.sessions.page(Paging(9), SessionFilter()).rows
    with refused_with("profile_not_found"):
        services.people.export(profile_id, io.BytesIO(), "a key")
