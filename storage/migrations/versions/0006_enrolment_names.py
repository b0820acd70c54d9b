"""Keeps with a first contact the name under which it was enrolled, so that an erasure finds it."""

import sqlalchemy as sa
from alembic import op

revision = "enrolment_names"
down_revision = "additions"


def upgrade() -> None:
    op.add_column("sessions", sa.Column("enrolment_name", sa.LargeBinary))
    op.create_index("ix_sessions_enrolment_name", "sessions", ["enrolment_name"])
    op.execute(
        "UPDATE sessions SET enrolment_name = (SELECT name FROM profiles WHERE id = enrolled_as) "
        "WHERE enrolled_as IS NOT NULL"
    )
