"""The migration that encrypts notes and metadata, on rows as the schema before it held them."""

import hashlib
import json
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import MetaData, select

from common.errors import MienError
from common.times import now
from profiles.tables import Clip
from server.sessions.store import SessionFilter, SessionRequest
from server.settings import load_settings
from server.tables import Credential
from server.workspace import Workspace
from storage.backup.file import write_parts
from storage.backup.rows import parts_of
from storage.backup.snapshot import restore
from storage.database import migrate
from storage.encryption import SealedJson, SealedText, give_key
from storage.engines import engine_for
from storage.outbox import Message
from storage.paging import Paging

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


def open_on(url, home):
    return Workspace(load_settings(home=home, secret_key=SECRET, database_url=url))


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


def files_of(workspace, home):
    """PostgreSQL's are those of the tables, without its log."""
    with workspace.database() as db:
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
    workspace = open_on(database_url, tmp_path)
    key = workspace.keyring.database_key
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
            restore(workspace, tmp_path / "backup")
    engine.dispose()

    on_disk = files_of(workspace, tmp_path)
    assert b"rejected early" in on_disk
    assert b"Unmistakable" not in on_disk

    store = workspace.sessions
    rejected = store.get("rejected")
    assert (rejected.labels, rejected.decisions) == (METADATA, [REJECTION])
    assert (rejected.liveness, store.get("open").liveness) == (None, "challenge")
    assert {x.id: x.status for x in workspace.profiles.all()} == {
        "ready": "suspended",
        "processing": "failed",
    }
    assert workspace.jobs.claim() is None
    with workspace.database() as db:
        data = json.loads(db.scalar(select(Message.body)))["data"]
        assert db.scalars(select(Clip.profile_id)).all() == ["ready"]
        assert set(db.scalars(select(Credential.subject))) == {"open", "rejected", "rejected early"}
    assert data == {"metadata": METADATA, "decision": REJECTION, "decisions": [REJECTION]}

    for only, found in (({"search": "SE ü"}, "open"), ({"person_erased": True}, "orphan")):
        assert [x.id for x in store.page(Paging(9), SessionFilter(**only)).rows] == [found]
    assert store.repeat_of(SessionRequest(**REQUEST), "once").id == "open"
    with pytest.raises(MienError, match="another request"):
        store.repeat_of(SessionRequest(**REQUEST, liveness="attested"), "once")
    workspace.database.kw["bind"].dispose()
