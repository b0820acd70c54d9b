"""People, sessions, credentials, and what belongs to them."""

import sqlalchemy as sa
from alembic import op

revision = "first_tables"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "audit",
        sa.Column("id", sa.String, nullable=False),
        sa.Column("actor", sa.String, nullable=False),
        sa.Column("action", sa.String, nullable=False),
        sa.Column("subject", sa.String, nullable=False, index=True),
        sa.Column("created_at", sa.DateTime, nullable=False, index=True),
        sa.PrimaryKeyConstraint("id", name="pk_audit"),
    )
    op.create_table(
        "canary",
        sa.Column("text", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("text", name="pk_canary"),
    )
    op.create_table(
        "credentials",
        sa.Column("id", sa.String, nullable=False),
        sa.Column("digest", sa.String, nullable=False, index=True, unique=True),
        sa.Column("role", sa.String, nullable=False),
        sa.Column("name", sa.String, nullable=False),
        sa.Column("subject", sa.String, index=True),
        sa.Column("expires_at", sa.DateTime, index=True),
        sa.Column("created_at", sa.DateTime, nullable=False, index=True),
        sa.PrimaryKeyConstraint("id", name="pk_credentials"),
    )
    op.create_table(
        "outbox",
        sa.Column("id", sa.String, nullable=False),
        sa.Column("type", sa.String, nullable=False),
        sa.Column("subject", sa.String, nullable=False, index=True),
        sa.Column("body", sa.String, nullable=False),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("due_at", sa.DateTime, nullable=False, index=True),
        sa.Column("last_fault", sa.String),
        sa.PrimaryKeyConstraint("id", name="pk_outbox"),
    )
    op.create_table(
        "profiles",
        sa.Column("id", sa.String, nullable=False),
        sa.Column("name", sa.LargeBinary, nullable=False, index=True),
        sa.Column("status", sa.String, nullable=False),
        sa.Column("consent_statement", sa.String, nullable=False),
        sa.Column("consent_via", sa.String, nullable=False),
        sa.Column("enrolments", sa.JSON, nullable=False),
        sa.Column("last_used_at", sa.DateTime, nullable=False, index=True),
        sa.Column("pending", sa.JSON),
        sa.Column("pending_since", sa.DateTime, index=True),
        sa.Column("progress", sa.Double, nullable=False),
        sa.Column("upload_names", sa.LargeBinary, nullable=False),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("leased_until", sa.DateTime),
        sa.Column("error", sa.LargeBinary),
        sa.Column("speech_seconds", sa.Double),
        sa.Column("checkpoint", sa.String),
        sa.Column("basis", sa.String),
        sa.Column("reference", sa.LargeBinary),
        sa.Column("created_at", sa.DateTime, nullable=False, index=True),
        sa.PrimaryKeyConstraint("id", name="pk_profiles"),
    )
    op.create_table(
        "clips",
        sa.Column("profile_id", sa.String, nullable=False),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("features", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("profile_id", "position", name="pk_clips"),
        _belongs_to("clips", "profile_id", "profiles", "CASCADE"),
    )
    op.create_table(
        "invitations",
        sa.Column("id", sa.String, nullable=False),
        sa.Column("name", sa.LargeBinary, nullable=False),
        sa.Column("vouched_by", sa.String, nullable=False),
        sa.Column("expires_at", sa.DateTime, nullable=False, index=True),
        sa.Column("uploads", sa.Integer, nullable=False),
        sa.Column("profile_id", sa.String, index=True),
        sa.PrimaryKeyConstraint("id", name="pk_invitations"),
        _belongs_to("invitations", "profile_id", "profiles", "CASCADE"),
    )
    op.create_table(
        "sessions",
        sa.Column("id", sa.String, nullable=False),
        sa.Column("profile_id", sa.String),
        sa.Column("is_first_contact", sa.Boolean, nullable=False),
        sa.Column("portrait", sa.LargeBinary),
        sa.Column("has_portrait", sa.Boolean, nullable=False),
        sa.Column("enrolled_as", sa.String, index=True),
        sa.Column("reference", sa.String),
        sa.Column("labels", sa.JSON, nullable=False),
        sa.Column("show_score_to_caller", sa.Boolean, nullable=False),
        sa.Column("min_speech_seconds", sa.Double, nullable=False),
        sa.Column("consent", sa.JSON),
        sa.Column("idempotency_key", sa.String, index=True, unique=True),
        sa.Column("request_digest", sa.String, nullable=False),
        sa.Column("state", sa.String, nullable=False),
        sa.Column("expires_at", sa.DateTime, nullable=False),
        sa.Column("first_media_at", sa.DateTime),
        sa.Column("last_event_at", sa.DateTime),
        sa.Column("ended_at", sa.DateTime, index=True),
        sa.Column("last_seq", sa.Integer, nullable=False),
        sa.Column("is_on_call", sa.Boolean, nullable=False),
        sa.Column("verdict", sa.String),
        sa.Column("result", sa.JSON),
        sa.Column("grounds", sa.JSON),
        sa.Column("decision", sa.JSON),
        sa.Column("created_at", sa.DateTime, nullable=False, index=True),
        sa.PrimaryKeyConstraint("id", name="pk_sessions"),
        _belongs_to("sessions", "enrolled_as", "profiles", "SET NULL"),
        _belongs_to("sessions", "profile_id", "profiles", "SET NULL"),
        sa.Index("ix_sessions_profile_id", "profile_id", "created_at"),
        sa.Index("ix_sessions_reference", "reference", "created_at"),
        sa.Index("ix_sessions_state", "state", "created_at"),
        sa.Index("ix_sessions_verdict", "verdict", "created_at"),
    )
    op.create_table(
        "events",
        sa.Column("session_id", sa.String, nullable=False),
        sa.Column("seq", sa.Integer, nullable=False),
        sa.Column("body", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("session_id", "seq", name="pk_events"),
        _belongs_to("events", "session_id", "sessions", "CASCADE"),
    )
    op.create_table(
        "traces",
        sa.Column("session_id", sa.String, nullable=False),
        sa.Column("seq", sa.Integer, nullable=False),
        sa.Column("connection", sa.Integer, nullable=False),
        sa.Column("fingerprint", sa.LargeBinary),
        sa.Column("features", sa.LargeBinary),
        sa.Column("features_until", sa.DateTime, index=True),
        sa.PrimaryKeyConstraint("session_id", "seq", name="pk_traces"),
        _belongs_to("traces", "session_id", "sessions", "CASCADE"),
    )


def _belongs_to(table: str, column: str, parent: str, on_delete: str) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint(
        [column], [f"{parent}.id"], name=f"fk_{table}_{column}", ondelete=on_delete
    )
