"""What the review queue filters sessions by, and an integrator's own id for an enrolment."""

import sqlalchemy as sa
from alembic import op

from storage.encryption import SealedJson

revision = "review"
down_revision = "meetings"

ROWS_AT_ONCE = 1000
FILTERS = "reason_code", "next_step", "outcome"

_sessions = sa.table(
    "sessions",
    *map(sa.column, ("id", *FILTERS)),
    sa.column("result", sa.JSON),
    sa.column("decisions", SealedJson),
)


def upgrade() -> None:
    for column in FILTERS:
        op.add_column("sessions", sa.Column(column, sa.String))
    _fill_sessions()
    for column in FILTERS:
        op.create_index(f"ix_sessions_{column}", "sessions", [column, "created_at"])
    for table in ("profiles", "invitations"):
        op.add_column(table, sa.Column("case_reference", sa.String))
        op.create_index(f"ix_{table}_case_reference", table, ["case_reference"])


def _fill_sessions() -> None:
    row = _sessions.c
    query = sa.select(row.id, row.result, row.decisions).order_by(row.id).limit(ROWS_AT_ONCE)
    change = _sessions.update().where(row.id == sa.bindparam("row_id"))
    last_id = ""
    while rows := op.get_bind().execute(query.where(row.id > last_id)).all():
        values = [
            {
                "row_id": row_id,
                "reason_code": ((result or {}).get("reason") or {}).get("code"),
                "next_step": (result or {}).get("next_step"),
                "outcome": decisions[-1]["outcome"] if decisions else None,
            }
            for row_id, result, decisions in rows
        ]
        op.get_bind().execute(change, values)
        last_id = rows[-1].id
