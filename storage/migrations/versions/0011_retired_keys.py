"""The public keys of earlier secrets."""

import sqlalchemy as sa
from alembic import op

revision = "retired_keys"
down_revision = "review"


def upgrade() -> None:
    op.create_table(
        "retired_keys",
        sa.Column("public_key", sa.String, nullable=False),
        sa.Column("retired_at", sa.DateTime, nullable=False),
        sa.PrimaryKeyConstraint("public_key", name="pk_retired_keys"),
    )
