"""Puts a completed session's report together."""

from typing import Any

from common.times import now, timestamp
from server.people.views import ProfileView
from server.reports.wording import describe_call
from server.sessions import journal
from server.sessions.views import SessionView
from server.tables import CallSession
from storage.database import Database, snapshot
from streaming.verdict.tally import Result

FORMAT = 1

_OF_SESSION = {
    "id",
    "reference",
    "metadata",
    "first_contact",
    "person_erased",
    "created_at",
    "ended_at",
}
_OF_PROFILE = {"id", "name", "status", "consent"}
_FINDINGS = {*Result.model_fields, "consent", "decision", "decisions", "liveness"}


def build_report(database: Database, session_id: str) -> dict[str, Any]:
    with snapshot(database) as db:
        session = journal.found(db.get(CallSession, session_id))
        journal.require_completed(session)
        grounds = session.grounds or {}
        events = journal.bodies(db, session_id)
    result = Result.model_validate(session.result)
    view = SessionView.of(session, result)
    started_at = timestamp(session.first_media_at) if session.first_media_at else None
    profile = None
    if session.profile:
        profile = ProfileView.of(session.profile).model_dump(include=_OF_PROFILE)
        profile["enrolments"] = grounds["enrolments"]
    return {
        "format": FORMAT,
        "issued_at": timestamp(now()),
        "session": {**view.model_dump(include=_OF_SESSION), "started_at": started_at},
        "profile": profile,
        **view.model_dump(mode="json", include=_FINDINGS),
        **describe_call(result, events, session.liveness, grounds["model"]["checks_off"]),
        "model": grounds["model"],
    }
