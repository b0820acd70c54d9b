"""What people decide about a completed session, and what that does to a profile with its call."""

from pydantic import BaseModel, Field
from sqlalchemy import select

from common.errors import MienError
from common.times import now, timestamp
from profiles.additions import take_out_call
from profiles.store import lock_profile, post_profile, refuse
from server.sessions.journal import Change, begun_calls, require_completed, require_person
from server.tables import ENDED, CallSession, DecisionOutcome
from storage import audit

MAX_DECISIONS_BY_LINK = 100  # every webhook and report repeats them all

_REJECTED = MienError(
    "first_contact_rejected", "The first contact was rejected before this footage was measured."
)


class DecisionRequest(BaseModel, extra="forbid"):
    outcome: DecisionOutcome
    note: str | None = Field(default=None, max_length=2000)
    decisions_seen: int | None = Field(
        default=None,
        ge=0,
        strict=True,
        description="How many decisions the session had when you read it.",
    )


def add_decision(change: Change, wanted: DecisionRequest, by: str, is_staff: bool) -> list[str]:
    """Appends a decision. Gives the sessions that must be cancelled because of it.

    Rejecting a first contact suspends its profile, and deletes nothing that the profile holds.
    Only staff can make a profile, so only their approval reinstates one. Rejecting a call that
    was added to a profile takes it out for good.
    """
    session = change.session
    _require_room(session, wanted, is_staff)
    made = {"outcome": wanted.outcome, "note": wanted.note, "by": by, "at": timestamp(now())}
    session.decisions = [*session.decisions, made]
    session.outcome = wanted.outcome
    change.audit(by, f"decide.{wanted.outcome}")
    change.report("decided")
    if session.enrolled_as and wanted.outcome == "reject":
        return _suspend(change, session.enrolled_as, by)
    if session.enrolled_as and wanted.outcome == "approve" and is_staff:
        _reinstate(change, session.enrolled_as, by)
    if session.addition and wanted.outcome == "reject":
        return _take_out(change, session.addition.profile_id, by)
    return []


def _require_room(session: CallSession, wanted: DecisionRequest, is_staff: bool) -> None:
    require_completed(session)
    if wanted.note:
        require_person(session)
    count = len(session.decisions)
    if wanted.decisions_seen not in (None, count):
        latest = session.decision
        state = f"{latest['by']} has decided to {latest['outcome']}" if latest else "There is none"
        raise MienError(
            "decision_conflict",
            f"Your decision was not saved, because you did not see the latest one. {state}. "
            "Read the session again, then decide.",
        )
    if count >= MAX_DECISIONS_BY_LINK and not is_staff:
        raise MienError(
            "too_many_decisions",
            f"This session has {count} decisions. Only staff can add another, in the console.",
        )


def _suspend(change: Change, profile_id: str, by: str) -> list[str]:
    """Gives the ids of the profile's open sessions."""
    db = change.db
    profile = lock_profile(db, profile_id)
    if profile.pending:  # its end would make the profile ready
        refuse(db, profile, _REJECTED, by)
    if profile.status == "ready":
        profile.status = "suspended"
        post_profile(db, "suspended", profile)
        audit.record(db, by, "profile.suspend", profile_id)
    theirs = select(CallSession.id).filter_by(profile_id=profile_id)
    return list(db.scalars(theirs.where(CallSession.state.not_in(ENDED))))


def _take_out(change: Change, profile_id: str, by: str) -> list[str]:
    """Gives the ids of the calls that are using what was taken out."""
    db = change.db
    if not take_out_call(db, lock_profile(db, profile_id), change.session.id, by):
        return []
    audit.record(db, by, "profile.remove_clips", profile_id)
    return begun_calls(db, profile_id)


def _reinstate(change: Change, profile_id: str, by: str) -> None:
    profile = lock_profile(change.db, profile_id)
    if profile.status == "suspended":
        profile.status = "ready"
        post_profile(change.db, "reinstated", profile)
        audit.record(change.db, by, "profile.reinstate", profile_id)
