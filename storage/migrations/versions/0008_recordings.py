"""Files that are scored in place of a call."""

import sqlalchemy as sa
from alembic import op

revision = "recordings"
down_revision = "call_additions"


def upgrade() -> None:
    op.create_table(
        "recordings",
        sa.Column("id", sa.String, nullable=False),
        sa.Column("status", sa.String, nullable=False),
        sa.Column("uploaded_at", sa.DateTime, nullable=False),
        sa.Column("uploaded_by", sa.String, nullable=False),
        sa.Column("sha256", sa.LargeBinary),
        sa.Column("pending_since", sa.DateTime, index=True),
        sa.Column("progress", sa.Double, nullable=False),
        sa.Column("upload_names", sa.LargeBinary, nullable=False),
        sa.Column("upload_seen_at", sa.DateTime),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("leased_until", sa.DateTime),
        sa.Column("error", sa.LargeBinary),
        sa.PrimaryKeyConstraint("id", name="pk_recordings"),
        sa.ForeignKeyConstraint(
            ["id"], ["sessions.id"], name="fk_recordings_id", ondelete="CASCADE"
        ),
    )
