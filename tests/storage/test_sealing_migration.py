"""The migration that encrypts notes and metadata, on rows as the schema before it held them."""

import hashlib
import json
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import MetaData, select

from common.times import now
from profiles.tables import Clip
from server.auth.keyring import Keyring
from server.services import Services, open_backups
from server.sessions.store import SessionFilter, SessionRequest
from server.settings import load_settings
from server.tables import Credential
from storage.backup import parts_of
from storage.backup_file import write_parts
from storage.database import migrate
from storage.encryption import SealedJson, SealedText, give_key
from storage.engines import engine_for
from storage.outbox import Message
from storage.paging import Paging
from tests.support import DESK, refused_with

SECRET = "a secret of more than thirty-two characters"
THEN = datetime(2026, 1, 1, tzinfo=UTC)
# Several pages long, as pages of overflow are freed in their own way.
METADATA = {f"customer {number}": "Unmistakable " * 38 for number in range(20)}
REJECTION = {"outcome": "reject", "note": "Unmistakable lied", "by": "desk 1", "at": "then"}
REQUEST = {
    "profile_id": None,
    "reference": "Case Ü1",
    "metadata": METADATA,
    "expires_in": 86_400,
    "min_speech_seconds": 4.0,
    "consent_attested": False,
    "show_score_to_caller": False,
}


def write_old_rows(connection):
    migrate(connection, "leases")
    stored = MetaData()
    stored.reflect(connection)
    profiles = stored.tables["profiles"]
    profiles.c.name.type = SealedText()
    profiles.c.upload_names.type = SealedJson()
    profile = {
        **dict.fromkeys(("name", "consent_statement", "consent_via"), "x"),
        **dict.fromkeys(("created_at", "last_used_at"), THEN),
        **{"enrolments": [], "upload_names": [], "progress": 1, "attempts": 1},
    }
    for status, since in (("ready", None), ("processing", THEN)):
        values = {**profile, "id": status, "status": status, "pending_since": since}
        connection.execute(profiles.insert().values(values))
        clip = {"profile_id": status, "position": 0, "features": b"sealed"}
        connection.execute(stored.tables["clips"].insert().values(clip))

    session = {
        **dict.fromkeys(("has_portrait", "show_score_to_caller", "is_on_call"), False),
        **{"created_at": THEN, "expires_at": now() + timedelta(1), "last_seq": 0},
        **{"min_speech_seconds": 4, "is_first_contact": True, "state": "completed"},
        "labels": METADATA,
        "request_digest": hashlib.sha256(json.dumps(REQUEST, sort_keys=True).encode()).hexdigest(),
    }
    for row in (
        {"id": "open", "state": "created", "idempotency_key": "once", "reference": "Case Ü1"},
        {"id": "rejected", "decision": REJECTION, "enrolled_as": "ready"},
        {"id": "rejected early", "decision": REJECTION, "enrolled_as": "processing"},
        {"id": "orphan", "is_first_contact": False},
    ):
        connection.execute(stored.tables["sessions"].insert().values(session | row))
        token = dict.fromkeys(("id", "digest", "subject"), row["id"])
        token |= {"role": "viewer", "name": "viewer link", "created_at": THEN}
        connection.execute(stored.tables["credentials"].insert().values(token))

    body = {"type": "session.decided", "data": {"metadata": METADATA, "decision": REJECTION}}
    message = {"id": "1", "type": body["type"], "subject": "rejected", "attempts": 0}
    connection.execute(
        stored.tables["outbox"].insert().values(**message, body=json.dumps(body), due_at=THEN)
    )


def files_of(services, home):
    """PostgreSQL's are those of the tables, without its log."""
    with services.database() as db:
        if db.get_bind().dialect.name == "sqlite":
            return b"".join(file.read_bytes() for file in home.glob("test.db*"))
        db.connection().exec_driver_sql("CHECKPOINT")
        files = db.connection().exec_driver_sql(
            "SELECT pg_read_binary_file(pg_relation_filepath(oid)) FROM pg_class "
            "WHERE relkind IN ('r', 't') AND oid >= 16384"
        )
        return b"".join(files.scalars())


@pytest.mark.parametrize("is_restored", [False, True], ids=["in place", "from a backup"])
def test_old_sessions_open_whole_and_leave_no_plain_copy(database_url, tmp_path, is_restored):
    settings = load_settings(home=tmp_path, secret_key=SECRET, database_url=database_url)
    key = Keyring(settings).database_key
    engine = engine_for("sqlite://" if is_restored else database_url)
    give_key(engine, key)
    with engine.begin() as connection:
        write_old_rows(connection)
        if is_restored:
            stored = MetaData()
            stored.reflect(
                connection, only=["profiles", "clips", "sessions", "credentials", "outbox"]
            )
            parts = [part for table in stored.sorted_tables for part in parts_of(connection, table)]
            write_parts(tmp_path / "backup", key, [{"revision": "leases", "at": "then"}, *parts])
            open_backups(settings).restore(tmp_path / "backup", "a test")
    engine.dispose()
    services = Services(settings)

    on_disk = files_of(services, tmp_path)
    assert b"rejected early" in on_disk
    assert b"Unmistakable" not in on_disk

    store = services.sessions
    rejected = store.get("rejected")
    assert (rejected.labels, rejected.decisions) == (METADATA, [REJECTION])
    assert rejected.enrolment_name == "x"
    assert (rejected.liveness, store.get("open").liveness) == (None, "challenge")
    assert {x.id: x.status for x in services.profiles.all()} == {
        "ready": "suspended",
        "processing": "failed",
    }
    assert services.jobs.claim() is None
    with services.database() as db:
        data = json.loads(db.scalar(select(Message.body)))["data"]
        assert db.scalars(select(Clip.profile_id)).all() == ["ready"]
        assert set(db.scalars(select(Credential.subject))) == {"open", "rejected", "rejected early"}
    assert data == {"metadata": METADATA, "decision": REJECTION, "decisions": [REJECTION]}

    for only, found in (({"search": "SE ü"}, "open"), ({"person_erased": True}, "orphan")):
        assert [x.id for x in store.page(Paging(9), SessionFilter(**only)).rows] == [found]
    assert store.create(SessionRequest(**REQUEST), DESK, "once").session_id == "open"
    with refused_with("idempotency_conflict"):
        store.create(SessionRequest(**REQUEST, liveness="attested"), DESK, "once")
    services.close()
