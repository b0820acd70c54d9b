"""How a session knows that its caller is live, and when its tokens were issued."""

import sqlalchemy as sa
from alembic import op

revision = "decisions"
down_revision = "leases"


def upgrade() -> None:
    # Sessions that have ended keep null: no challenge was required, and nobody attested anything.
    op.add_column("sessions", sa.Column("liveness", sa.String))
    op.execute("UPDATE sessions SET liveness = 'challenge' WHERE state IN ('created', 'live')")
