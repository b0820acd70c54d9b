"""Sessions whose picture may hold several people."""

import sqlalchemy as sa
from alembic import op

revision = "meetings"
down_revision = "recordings"


def upgrade() -> None:
    op.add_column(
        "sessions", sa.Column("is_meeting", sa.Boolean, nullable=False, server_default=sa.false())
    )
    op.add_column("sessions", sa.Column("chosen_point", sa.JSON))
