"""Puts a completed session's report together."""

from typing import Any

from profiles.database import Database, now, timestamp
from server.profile_views import ProfileView
from server.reports.timeline import timeline
from server.reports.wording import MEANINGS, explain
from server.sessions import journal
from server.tables import CallSession
from server.views import SessionView
from streaming.events import Hint, Score
from streaming.verdict import Result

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
_FINDINGS = {*Result.model_fields, "consent", "decision", "decisions", "liveness"}


def build_report(database: Database, session_id: str) -> dict[str, Any]:
    with database() as db:
        session = journal.found(db.get(CallSession, session_id))
        journal.require_completed(session)
        grounds, events = session.grounds or {}, journal.bodies(db, session_id)
    view = SessionView.of(session, Result.model_validate(session.result))
    started_at = timestamp(session.first_media_at) if session.first_media_at else None
    profile = None
    if session.profile:
        profile = ProfileView.of(session.profile).model_dump(
            include={"id", "name", "status", "consent"}
        )
        profile["enrolments"] = grounds["enrolments"]
    kinds: dict[str, type[Score | Hint]] = {"score": Score, "hint": Hint}
    steps = [kinds[x["type"]].model_validate(x) for x in events if x["type"] in kinds]
    latest = {event["id"]: event for event in events if event["type"] == "challenge"}
    checks_off = grounds["model"]["checks_off"]
    return {
        "format": FORMAT,
        "issued_at": timestamp(now()),
        "session": {**view.model_dump(include=_OF_SESSION), "started_at": started_at},
        "profile": profile,
        **view.model_dump(mode="json", include=_FINDINGS),
        "meaning": MEANINGS[view.verdict],
        "explanations": {
            name: explain(name, outcome, name in checks_off)
            for name, outcome in view.checks.items()
        },
        "timeline": timeline(steps),
        "challenges": [
            {key: x[key] for key in ("at", "digits", "status")} for x in latest.values()
        ],
        "model": grounds["model"],
    }
