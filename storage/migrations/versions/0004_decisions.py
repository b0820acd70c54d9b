"""Every decision of a session, its liveness, and encryption of what people write about it."""

import json
from collections.abc import Callable
from typing import Any

import sqlalchemy as sa
from alembic import op

from storage.database import AnyText, forget_dropped_columns
from storage.encryption import SealedJson, SealedText
from storage.paging import searchable

revision = "decisions"
down_revision = "leases"

ROWS_AT_ONCE = 1000
REJECTED = {
    "code": "first_contact_rejected",
    "message": "The first contact was rejected before this footage was measured.",
}

_SEALED = {"sessions": ("labels", "request_digest"), "outbox": ("body",)}

_sessions = sa.table(
    "sessions",
    sa.column("id"),
    sa.column("enrolled_as"),
    sa.column("reference", AnyText),
    sa.column("folded_reference", AnyText),
    sa.column("plain_labels", sa.JSON),
    sa.column("labels", SealedJson),
    sa.column("plain_request_digest"),
    sa.column("request_digest", SealedText),
    sa.column("decision", sa.JSON),
    sa.column("decisions", SealedJson),
)
_outbox = sa.table(
    "outbox", sa.column("id"), sa.column("plain_body", AnyText), sa.column("body", SealedText)
)
_clips = sa.table("clips", sa.column("profile_id"))
_profiles = sa.table(
    "profiles",
    *map(sa.column, ("id", "status", "pending", "pending_since", "leased_until", "upload_seen_at")),
    sa.column("upload_names", SealedJson),
    sa.column("error", SealedJson),
)


def upgrade() -> None:
    _add_columns()
    _convert(_sessions, _converted_session)
    _convert(_outbox, _converted_message)
    op.drop_column("sessions", "decision")
    for table, columns in _SEALED.items():
        for column in columns:
            op.drop_column(table, f"plain_{column}")
        forget_dropped_columns(op.get_bind(), table)


def _add_columns() -> None:
    # Sessions that have ended keep null: no challenge was required, and nobody attested anything.
    op.add_column("sessions", sa.Column("liveness", sa.String))
    op.execute("UPDATE sessions SET liveness = 'challenge' WHERE state IN ('created', 'live')")

    op.add_column("sessions", sa.Column("tokens_issued_at", sa.DateTime))
    op.execute(
        "UPDATE sessions SET tokens_issued_at = coalesce("
        "(SELECT min(created_at) FROM credentials WHERE subject = sessions.id), created_at)"
    )

    op.add_column("credentials", sa.Column("issued_by", sa.String))

    op.add_column("sessions", sa.Column("erased_profile_id", sa.String))
    is_erased = sa.text("erased_profile_id IS NOT NULL")
    for column in ("erased_profile_id", "created_at"):
        name = f"ix_erased_sessions_{column}"
        op.create_index(
            name, "sessions", [column], sqlite_where=is_erased, postgresql_where=is_erased
        )
    op.execute(  # the id of a person who was erased before now is not known
        "UPDATE sessions SET erased_profile_id = '' "
        "WHERE profile_id IS NULL AND NOT is_first_contact"
    )
    op.execute(
        "DELETE FROM credentials "
        "WHERE subject IN (SELECT id FROM sessions WHERE erased_profile_id IS NOT NULL)"
    )

    op.add_column("sessions", sa.Column("folded_reference", sa.String))
    op.add_column("sessions", _sealed("decisions"))
    for table, columns in _SEALED.items():
        for column in columns:
            op.alter_column(table, column, new_column_name=f"plain_{column}")
            op.add_column(table, _sealed(column))


def _sealed(name: str) -> sa.Column[bytes]:
    """SQLite adds a column that is never null only if it has a default."""
    return sa.Column(name, sa.LargeBinary, nullable=False, server_default="")


def _convert(table: sa.TableClause, values_of: Callable[[sa.Row[Any]], dict[str, Any]]) -> None:
    """Fills each row's new columns from its old ones."""
    old = [
        column for column in table.columns if not isinstance(column.type, SealedJson | SealedText)
    ]
    query = sa.select(*old).order_by(table.c.id).limit(ROWS_AT_ONCE)
    change = table.update().where(table.c.id == sa.bindparam("row_id"))
    last_id = ""
    while rows := op.get_bind().execute(query.where(table.c.id > last_id)).all():
        op.get_bind().execute(change, [{"row_id": row.id, **values_of(row)} for row in rows])
        last_id = rows[-1].id


def _converted_session(session: sa.Row[Any]) -> dict[str, Any]:
    if session.enrolled_as and session.decision and session.decision["outcome"] == "reject":
        _suspend(session.enrolled_as)
    return {
        "labels": session.plain_labels,
        "request_digest": session.plain_request_digest,
        "decisions": [session.decision] if session.decision else [],
        "folded_reference": searchable(session.reference or ""),
    }


def _converted_message(message: sa.Row[Any]) -> dict[str, Any]:
    body = json.loads(message.plain_body)
    if body["type"].startswith("session."):
        decision = body["data"]["decision"]
        body["data"]["decisions"] = [decision] if decision else []
    return {"body": json.dumps(body)}


def _suspend(profile_id: str) -> None:
    """The profile of a rejected first contact must verify nobody."""
    change = _profiles.update().filter_by(id=profile_id)
    no_job = dict.fromkeys(("pending", "pending_since", "leased_until", "upload_seen_at"))
    waiting = change.where(_profiles.c.pending_since.is_not(None))
    op.execute(waiting.values(**no_job, upload_names=[], error=REJECTED))
    op.execute(change.filter_by(status="ready").values(status="suspended"))
    op.execute(change.filter_by(status="processing").values(status="failed"))
    failed = sa.select(_profiles.c.id).filter_by(id=profile_id, status="failed")
    op.execute(_clips.delete().where(_clips.c.profile_id.in_(failed)))
