"""People, their clips, sessions, events and credentials."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "profiles",
        sa.Column("id", sa.String, nullable=False),
        sa.Column("name", sa.String, nullable=False, index=True),
        sa.Column("status", sa.String, nullable=False, index=True),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("consent_statement", sa.String, nullable=False),
        sa.Column("consent_via", sa.String, nullable=False),
        sa.Column("progress", sa.Double, nullable=False),
        sa.Column("upload_names", sa.JSON, nullable=False),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("leased_until", sa.DateTime),
        sa.Column("error", sa.JSON),
        sa.Column("speech_seconds", sa.Double),
        sa.Column("checkpoint", sa.String),
        sa.Column("basis", sa.String),
        sa.Column("reference", sa.LargeBinary),
        sa.PrimaryKeyConstraint("id", name="pk_profiles"),
    )
    op.create_table(
        "clips",
        sa.Column("profile_id", sa.String, nullable=False),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("features", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("profile_id", "position", name="pk_clips"),
        _belongs_to("clips", "profile", "CASCADE"),
    )
    op.create_table(
        "sessions",
        sa.Column("id", sa.String, nullable=False),
        sa.Column("profile_id", sa.String, index=True),
        sa.Column("state", sa.String, nullable=False, index=True),
        sa.Column("show_score_to_caller", sa.Boolean, nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("first_media_at", sa.DateTime),
        sa.Column("last_event_at", sa.DateTime),
        sa.Column("last_seq", sa.Integer, nullable=False),
        sa.Column("is_on_call", sa.Boolean, nullable=False),
        sa.Column("result", sa.JSON),
        sa.PrimaryKeyConstraint("id", name="pk_sessions"),
        _belongs_to("sessions", "profile", "SET NULL"),
    )
    op.create_table(
        "events",
        sa.Column("session_id", sa.String, nullable=False),
        sa.Column("seq", sa.Integer, nullable=False),
        sa.Column("body", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("session_id", "seq", name="pk_events"),
        _belongs_to("events", "session", "CASCADE"),
    )
    op.create_table(
        "credentials",
        sa.Column("digest", sa.String, nullable=False),
        sa.Column("role", sa.String, nullable=False),
        sa.Column("session_id", sa.String, index=True),
        sa.Column("expires_at", sa.DateTime, index=True),
        sa.PrimaryKeyConstraint("digest", name="pk_credentials"),
        _belongs_to("credentials", "session", "CASCADE"),
    )


def _belongs_to(table: str, parent: str, on_delete: str) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint(
        [f"{parent}_id"], [f"{parent}s.id"], name=f"fk_{table}_{parent}_id", ondelete=on_delete
    )
