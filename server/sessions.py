"""The store of sessions. Every change is an event, which is stored before anyone hears of it."""

from collections.abc import Callable
from datetime import datetime, timedelta
from functools import reduce
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import select, update
from sqlalchemy.orm import Session

from detector.errors import MienError
from profiles.database import Database, new_id, now
from server.tables import CallSession, Event
from streaming.events import Step
from streaming.verdict import Result, Tally

SCORE_LIFETIME = timedelta(seconds=3)
RECONNECT_GRACE = timedelta(seconds=60)
EVENTS_PER_READ = 500

_STEP: TypeAdapter[Step] = TypeAdapter(Step)


def timestamp(time: datetime) -> str:
    return time.isoformat(timespec="milliseconds").replace("+00:00", "Z")


class SessionStore:
    def __init__(self, database: Database, announce: Callable[[str], None]) -> None:
        self._database = database
        self._announce = announce

    def create(self, profile_id: str, show_score_to_caller: bool) -> CallSession:
        session = CallSession(
            id=new_id("sess"),
            profile_id=profile_id,
            state="created",
            show_score_to_caller=show_score_to_caller,
            created_at=now(),
            last_seq=0,
        )
        with self._database.begin() as db:
            db.add(session)
        return self.get(session.id)

    def get(self, session_id: str) -> CallSession:
        with self._database() as db:
            return _get(db, session_id)

    def go_live(self, session_id: str) -> tuple[Tally, float]:
        """Media has begun, or begun again. Gives the evidence and the seconds that went before."""
        with self._database.begin() as db:
            session = _lock(db, session_id)
            tally = _fold(db, session_id)
            session.first_media_at = session.first_media_at or now()
            if session.state == "created":
                session.state = "live"
                _append(db, session, {"type": "state", "state": "live", "verdict": tally.verdict})
            elapsed = (now() - session.first_media_at).total_seconds()
        self._announce(session_id)
        return tally, max(round(elapsed), tally.end)

    def record(self, session_id: str, step: Step) -> None:
        with self._database.begin() as db:
            session = _lock(db, session_id)
            if session.state == "live":
                _append(db, session, step.model_dump(mode="json"))
        self._announce(session_id)

    def complete(self, session_id: str) -> None:
        with self._database.begin() as db:
            session = _lock(db, session_id)
            if session.state != "completed":
                result = _fold(db, session_id).result()
                session.state, session.result = "completed", result.model_dump()
                body = {"type": "state", "state": "completed", "verdict": result.verdict}
                _append(db, session, body)
        self._announce(session_id)

    def result(self, session: CallSession) -> Result:
        """The final result or, until there is one, the call so far with its rolling verdict."""
        if session.result:
            return Result.model_validate(session.result)
        with self._database() as db:
            tally = _fold(db, session.id)
        is_fresh = session.last_event_at and now() - session.last_event_at <= SCORE_LIFETIME
        verdict = tally.verdict if is_fresh or tally.verdict == "suspect" else "inconclusive"
        return tally.result().model_copy(update={"verdict": verdict})

    def events(self, session_id: str, after: int) -> list[dict[str, Any]]:
        query = select(Event.body).filter_by(session_id=session_id).where(Event.seq > after)
        with self._database() as db:
            return list(db.scalars(query.order_by(Event.seq).limit(EVENTS_PER_READ)))

    def abandoned(self) -> list[str]:
        """Live sessions whose caller left, or whose server stopped, and did not come back."""
        query = select(CallSession.id).filter_by(state="live")
        with self._database() as db:
            cutoff = now() - RECONNECT_GRACE
            return list(db.scalars(query.where(CallSession.last_event_at < cutoff)))


def _get(db: Session, session_id: str) -> CallSession:
    if session := db.get(CallSession, session_id):
        return session
    raise MienError("session_not_found", "There is no such session. Check its id, or create one.")


def _lock(db: Session, session_id: str) -> CallSession:
    """A write that changes nothing takes the lock, on SQLite too, which has no FOR UPDATE."""
    db.execute(update(CallSession).filter_by(id=session_id).values(state=CallSession.state))
    return _get(db, session_id)


def _append(db: Session, session: CallSession, body: dict[str, Any]) -> None:
    session.last_seq += 1
    session.last_event_at = now()
    body = {"seq": session.last_seq, "at": timestamp(session.last_event_at), **body}
    db.add(Event(session_id=session.id, seq=session.last_seq, body=body))


def _fold(db: Session, session_id: str) -> Tally:
    bodies = db.scalars(select(Event.body).filter_by(session_id=session_id).order_by(Event.seq))
    steps = (_STEP.validate_python(body) for body in bodies if body["type"] != "state")
    return reduce(Tally.after, steps, Tally())
