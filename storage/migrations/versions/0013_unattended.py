"""Unattended checks, languages, the kind of challenge, and the search for duplicates."""

import sqlalchemy as sa
from alembic import op

revision = "unattended"
down_revision = "evidence"


def upgrade() -> None:
    for name in ("is_unattended", "asks_for_id", "keeps_face_print"):
        op.add_column(
            "sessions", sa.Column(name, sa.Boolean, nullable=False, server_default=sa.false())
        )
    for name in ("language", "shown_language", "challenge_kind", "created_by"):
        op.add_column("sessions", sa.Column(name, sa.String))
    for name in ("return_url", "enrol_as"):
        op.add_column("sessions", sa.Column(name, sa.LargeBinary))
    op.add_column("invitations", sa.Column("language", sa.String))
    for table in ("sessions", "profiles"):
        op.add_column(table, sa.Column("duplicates", sa.JSON))
    op.create_table(
        "face_prints",
        sa.Column("id", sa.String, nullable=False),
        sa.Column("owner", sa.String, nullable=False),
        sa.Column("basis", sa.String, nullable=False),
        sa.Column("stamp", sa.BigInteger, nullable=False),
        sa.Column("values", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_face_prints"),
    )
    op.create_index("ix_face_prints_owner", "face_prints", ["owner", "basis", "stamp"])
