"""Calls that are added to profiles, and the survey from which a profile's strength is told."""

import sqlalchemy as sa
from alembic import op

revision = "call_additions"
down_revision = "enrolment_names"


def upgrade() -> None:
    op.add_column("profiles", sa.Column("survey", sa.JSON))
    op.add_column(
        "sessions",
        sa.Column("keeps_features", sa.Boolean, nullable=False, server_default=sa.false()),
    )
    # Only the caller of a first contact was told that they would be kept.
    op.execute("UPDATE sessions SET keeps_features = is_first_contact WHERE is_first_contact")
    op.add_column(
        "sessions", sa.Column("kept_seconds", sa.Integer, nullable=False, server_default="0")
    )
    op.create_table(
        "call_additions",
        sa.Column("session_id", sa.String, nullable=False),
        sa.Column("profile_id", sa.String, nullable=False, index=True),
        sa.Column("status", sa.String, nullable=False),
        sa.Column("error", sa.JSON),
        sa.Column("features", sa.LargeBinary),
        sa.PrimaryKeyConstraint("session_id", name="pk_call_additions"),
        sa.ForeignKeyConstraint(
            ["profile_id"], ["profiles.id"], name="fk_call_additions_profile_id", ondelete="CASCADE"
        ),
    )
