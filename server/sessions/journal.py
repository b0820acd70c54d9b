"""The one place where a session changes. Each change is stored before anyone hears of it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, TypeAlias

from pydantic import TypeAdapter
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from common.errors import MienError
from common.times import now, timestamp
from profiles.tables import Profile
from server.fleet.leases import holder_of_call
from server.tables import ENDED, CallSession, Event, State
from storage import audit, outbox
from storage.database import Database, locked
from streaming.events import CallEvent, Challenge, Step, Verdict, for_keeping
from streaming.verdict.tally import Tally

Body: TypeAlias = dict[str, Any]
Announce: TypeAlias = Callable[[str, list[Body]], None]  # hears a session's id and its new events

NEXT_STATES: dict[State, tuple[State, ...]] = {
    "created": ("live", *ENDED),
    "live": ("completed", "cancelled"),
}

_CALL_EVENT: TypeAdapter[CallEvent] = TypeAdapter(CallEvent)


@dataclass
class Change:
    """One transaction on a locked session, and the events that it has added."""

    db: Session
    session: CallSession
    events: list[Body] = field(default_factory=list)

    def require_open(self) -> None:
        require_open(self.session)

    def audit(self, actor: str, action: str) -> None:
        audit.record(self.db, actor, f"session.{action}", self.session.id)

    def append(self, body: Body) -> Body:
        session = self.session
        session.last_seq += 1
        session.last_event_at = now()
        self.events.append({"seq": session.last_seq, "at": timestamp(now()), **body})
        self.db.add(Event(session_id=session.id, seq=session.last_seq, body=self.events[-1]))
        return self.events[-1]

    def append_step(self, step: Step) -> None:
        """Subscribers get all of it, and the store only what may be kept."""
        stored = self.append(for_keeping(step).model_dump(mode="json"))
        if step.faces:
            self.events[-1] = {**stored, "faces": step.faces.model_dump(mode="json")}

    def close_challenge(self) -> None:
        """Marks a pending challenge as interrupted. It must not outlive its connection."""
        asked = [x for x in bodies(self.db, self.session.id) if x["type"] == "challenge"]
        if asked and asked[-1]["status"] == "pending":
            cut_short = Challenge.model_validate({**asked[-1], "status": "interrupted"})
            last_heard_at = self.session.last_event_at  # this is no sign of the caller
            self.append(cut_short.model_dump(mode="json"))
            self.session.last_event_at = last_heard_at

    def enter(self, state: State, verdict: Verdict) -> None:
        session = self.session
        if state not in NEXT_STATES.get(session.state, ()):
            raise ValueError(f"A session cannot go from {session.state} to {state}")
        session.state = state
        if state in ENDED:
            session.ended_at = now()
            session.portrait = None
        self.append({"type": "state", "state": state, "verdict": verdict})
        self.report(state)

    def report(self, happening: str) -> None:
        """Queues a webhook about the session."""
        session = self.session
        error = session.recording.error if session.recording else None
        outbox.post(
            self.db,
            f"session.{happening}",
            session.id,
            reference=session.reference,
            metadata=session.labels,
            state=session.state,
            verdict=session.verdict,
            next_step=session.next_step,
            liveness=session.liveness,
            source=session.source,
            evidence_lost=session.has_lost_evidence,
            duplicates=session.duplicates or [],
            error_code=error["code"] if error else None,
            decision=session.decision,
            decisions=session.decisions,
        )


class Journal:
    """Opens changes, and announces their events once they are stored."""

    def __init__(self, database: Database, announce: Announce) -> None:
        self.database = database
        self._announce = announce

    @contextmanager
    def change(
        self, session_id: str, by_call_on: str | None = None, with_its_profile: bool = False
    ) -> Iterator[Change]:
        """Locks a session. A call names its replica, and is refused if that lost the lease."""
        with self.database.begin() as db:
            change = Change(db, lock(db, session_id, with_its_profile))
            if by_call_on and holder_of_call(db, session_id) != by_call_on:
                raise MienError("not_publishing", "The caller's connection has ended.")
            yield change
        if change.events:
            self._announce(session_id, change.events)


def lock(db: Session, session_id: str, with_its_profile: bool = False) -> CallSession:
    """Locks a session, and on request its profile or the one that was made from it.

    The profile comes first, as in an erasure, or each could wait for the other.
    """
    either = func.coalesce(CallSession.profile_id, CallSession.enrolled_as)
    its_profile = select(either).where(CallSession.id == session_id)
    if with_its_profile and (profile_id := db.scalar(its_profile)):
        locked(db, Profile, profile_id)
    return found(locked(db, CallSession, session_id))


def begun_calls(db: Session, profile_id: str) -> list[str]:
    """The open sessions whose caller is, or has been, compared with this profile."""
    theirs = select(CallSession).filter_by(profile_id=profile_id)
    return [
        session.id
        for session in db.scalars(theirs.where(CallSession.state.not_in(ENDED))).all()
        if session.state == "live" or holder_of_call(db, session.id)
    ]


def found(session: CallSession | None) -> CallSession:
    if session is None:
        raise MienError(
            "session_not_found", "There is no such session. Check its id, or create one."
        )
    return session


def is_overdue(session: CallSession) -> bool:
    is_unused = session.state == "created" and not session.awaits_recording
    return is_unused and session.expires_at <= now()


def require_open(session: CallSession) -> None:
    """Refuses a session that takes no more media."""
    require_no_waiting_recording(session)
    if session.state in ENDED or is_overdue(session):
        raise MienError("session_ended", "This session has ended. Ask for a new link.")


def require_no_waiting_recording(session: CallSession) -> None:
    if session.awaits_recording:
        raise MienError(
            "recording_pending",
            "A recording is being scored in this session, which then completes by itself. Wait "
            "for that, or cancel the session.",
        )


def require_completed(session: CallSession) -> None:
    if session.state != "completed":
        raise MienError(
            "session_not_completed",
            f"This is for a completed session; this one is {session.state}.",
        )


def require_person(session: CallSession) -> None:
    if session.is_person_erased:
        raise MienError(
            "person_erased", "The person was erased, so this session takes no new links or notes."
        )


def bodies(db: Session, session_id: str, after: int = 0, limit: int | None = None) -> list[Body]:
    query = select(Event.body).filter_by(session_id=session_id).where(Event.seq > after)
    return list(db.scalars(query.order_by(Event.seq).limit(limit)))


def fold(db: Session, session_id: str) -> Tally:
    events = (body for body in bodies(db, session_id) if body["type"] != "state")
    session = found(db.get(CallSession, session_id))
    start = Tally(session.liveness == "challenge", session.is_unattended)
    return reduce(Tally.after, map(_CALL_EVENT.validate_python, events), start)
