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
from streaming.events import Hint, Span, Step
from streaming.hints import HintCode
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
            is_on_call=False,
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
            session.first_media_at, session.is_on_call = session.first_media_at or now(), True
            if session.state == "created":
                session.state = "live"
                _append(db, session, {"type": "state", "state": "live", "verdict": tally.verdict})
            elapsed = (now() - session.first_media_at).total_seconds()
        self._announce(session_id)
        return tally, max(round(elapsed), tally.end)

    def record(self, session_id: str, step: Step) -> bool:
        """False if the call should stop: the session has ended, or its person is erased."""
        with self._database.begin() as db:
            session = _lock(db, session_id)
            if session.state != "live" or session.profile_id is None:
                return False
            _append(db, session, step.model_dump(mode="json"))
        self._announce(session_id)
        return True

    def note_hang_up(self, session_id: str) -> None:
        """The call was scored to its end."""
        with self._database.begin() as db:
            _lock(db, session_id).is_on_call = False

    def complete(self, session_id: str) -> None:
        with self._database.begin() as db:
            session = _lock(db, session_id)
            if session.state != "completed":
                tally = _fold(db, session_id)
                if session.is_on_call:  # nobody knows who has been there since the last event
                    span = Span(start=tally.end, end=tally.end + _idle(session).total_seconds())
                    tally = tally.after(Hint.of(HintCode.NO_MEDIA, span))
                result = tally.result()
                session.state, session.result = "completed", result.model_dump()
                body = {"type": "state", "state": "completed", "verdict": result.verdict}
                _append(db, session, body)
        self._announce(session_id)

    def result(self, session: CallSession) -> Result:
        """The final result or, until there is one, the call so far with its rolling verdict."""
        if session.result:
            return Result.model_validate(session.result)
        with self._database() as db:
            return _fold(db, session.id).so_far(is_stale=_idle(session) > SCORE_LIFETIME)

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


def _idle(session: CallSession) -> timedelta:
    return now() - (session.last_event_at or session.created_at)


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
