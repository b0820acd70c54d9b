"""Which clips came with each addition, the version of features, and who made a link and when."""

from datetime import UTC, datetime

import sqlalchemy as sa
from alembic import op

revision = "additions"
down_revision = "decisions"

_profiles = sa.table(
    "profiles",
    sa.column("id"),
    sa.column("enrolments", sa.JSON),
    sa.column("addition_sizes", sa.JSON),
)
_clips = sa.table("clips", sa.column("profile_id"))


def upgrade() -> None:
    op.add_column(
        "clips", sa.Column("features_version", sa.Integer, nullable=False, server_default="3")
    )
    op.add_column("profiles", sa.Column("features_version", sa.Integer))
    op.execute("UPDATE profiles SET features_version = 3 WHERE reference IS NOT NULL")
    op.add_column(
        "profiles", sa.Column("addition_sizes", sa.JSON, nullable=False, server_default="[]")
    )
    _size_the_additions()

    op.add_column("invitations", sa.Column("maker", sa.LargeBinary))
    op.add_column(
        "invitations",
        sa.Column("is_maker_permanent", sa.Boolean, nullable=False, server_default=sa.false()),
    )
    _date_the_links()
    _end_the_links_of_revoked_keys()


def _size_the_additions() -> None:
    """Each part brought a clip or more. So as many clips as parts means one clip each."""
    db = op.get_bind()
    count = sa.select(sa.func.count()).where(_clips.c.profile_id == _profiles.c.id)
    rows = db.execute(sa.select(_profiles.c.id, _profiles.c.enrolments, count.scalar_subquery()))
    for profile_id, parts, clips in rows.all():
        if 1 < len(parts) == clips:
            change = _profiles.update().where(_profiles.c.id == profile_id)
            db.execute(change.values(addition_sizes=[1] * (clips - 1)))


def _date_the_links() -> None:
    op.add_column("invitations", sa.Column("created_at", sa.DateTime))
    _execute_with_now(
        """UPDATE invitations SET created_at = COALESCE(
            (SELECT min(audit.created_at) FROM audit WHERE audit.subject = invitations.id), :now
        )"""
    )
    with op.batch_alter_table("invitations") as table:
        table.alter_column("created_at", nullable=False)
    op.create_index("ix_invitations_created_at", "invitations", ["created_at"])


def _end_the_links_of_revoked_keys() -> None:
    """A link knew only its maker's name. No key has that name now, and one was revoked since."""
    orphans = """SELECT id FROM invitations WHERE expires_at > :now
        AND vouched_by NOT IN ('MIEN_API_KEY', 'the operator')
        AND vouched_by NOT IN (SELECT name FROM credentials WHERE subject IS NULL)
        AND created_at < (SELECT max(created_at) FROM audit WHERE action = 'key.revoke')"""
    _execute_with_now(f"DELETE FROM credentials WHERE subject IN ({orphans})")
    _execute_with_now(f"UPDATE invitations SET expires_at = :now WHERE id IN ({orphans})")


def _execute_with_now(statement: str) -> None:
    now = sa.bindparam("now", datetime.now(UTC).replace(tzinfo=None), sa.DateTime)
    op.execute(sa.text(statement).bindparams(now))
