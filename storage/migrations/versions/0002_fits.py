"""A profile's fits to other checkpoints, and when its upload was last known to exist."""

import sqlalchemy as sa
from alembic import op

revision = "fits"
down_revision = "first_tables"


def upgrade() -> None:
    op.add_column("profiles", sa.Column("upload_seen_at", sa.DateTime))
    op.execute("UPDATE profiles SET upload_seen_at = pending_since WHERE pending_since IS NOT NULL")
    op.create_table(
        "fits",
        sa.Column("profile_id", sa.String, nullable=False),
        sa.Column("checkpoint", sa.String, nullable=False),
        sa.Column("asked_at", sa.DateTime, index=True),
        sa.Column("leased_until", sa.DateTime),
        sa.Column("failures", sa.Integer, nullable=False),
        sa.Column("reference", sa.LargeBinary),
        sa.PrimaryKeyConstraint("profile_id", "checkpoint", name="pk_fits"),
        sa.ForeignKeyConstraint(
            ["profile_id"], ["profiles.id"], name="fk_fits_profile_id", ondelete="CASCADE"
        ),
    )
