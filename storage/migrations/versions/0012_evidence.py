"""The pictures and recordings that a session may keep."""

import sqlalchemy as sa
from alembic import op

revision = "evidence"
down_revision = "retired_keys"


def upgrade() -> None:
    op.add_column(
        "sessions", sa.Column("evidence", sa.String, nullable=False, server_default="none")
    )
    op.add_column(
        "sessions",
        sa.Column("has_lost_evidence", sa.Boolean, nullable=False, server_default=sa.false()),
    )
    op.create_table(
        "evidence",
        sa.Column("id", sa.String, nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("session_id", sa.String),
        sa.Column("kind", sa.String, nullable=False),
        sa.Column("seconds", sa.Double),
        sa.Column("media_type", sa.String, nullable=False),
        sa.Column("status", sa.String, nullable=False),
        sa.Column("seen_at", sa.DateTime, nullable=False),
        sa.Column("size", sa.BigInteger, nullable=False),
        sa.Column("sha256", sa.LargeBinary),
        sa.Column("key", sa.LargeBinary),
        sa.PrimaryKeyConstraint("id", name="pk_evidence"),
    )
    for column in ("created_at", "session_id", "status"):
        op.create_index(f"ix_evidence_{column}", "evidence", [column])
