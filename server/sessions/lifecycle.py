"""Takes a session from state to state, and records its calls."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from sqlalchemy import or_, select

from common.errors import MienError
from common.times import now
from detector.models import Models
from profiles.uploads import UploadFolder
from server.fleet.leases import holder_of_call
from server.sessions import journal, traces
from server.sessions.enrolling.addition import forget_what_cannot_be_added
from server.sessions.journal import Body, Change, Journal
from server.tables import ENDED, CallSession, Recording, State
from server.telemetry.faults import log_fault
from storage.evidence import erase_evidence
from streaming.events import Challenge, Hint, Span, Step
from streaming.hints import HintCode
from streaming.meeting.choice import Meeting
from streaming.pipeline import History, Second
from streaming.verdict.tally import THRESHOLDS, Reason, Result, Tally

RECONNECT_GRACE = timedelta(seconds=60)
LONGEST_CALL = timedelta(hours=2)
LATE_SECONDS = 1  # a call that is scored has an event this often
# A guess passes movements twice as often as digits, and a session's must stay under 1 in 1,000.
MAX_CHALLENGES = 9
COUNTS_AS = {"digits": 1, "movements": 2}

log = logging.getLogger(__name__)

_NO_VERDICT = ("expired", "cancelled")


@dataclass(frozen=True)
class Resumption:
    history: History
    connection: int  # the `seq` at which this connection begins
    meeting: Meeting | None
    session: CallSession


class Lifecycle:
    """Stores what happens in calls, and ends sessions with their final result.

    `uploads` holds the recordings that wait on this machine.
    """

    def __init__(
        self, changes: Journal, models: Models, uploads: UploadFolder, replica: str | None = None
    ) -> None:
        self._journal = changes
        self._models = models
        self._uploads = uploads
        self._replica = replica
        self._change = partial(changes.change, by_call_on=replica)

    def of_calls_on(self, replica: str) -> "Lifecycle":
        """A lifecycle that changes only the sessions whose call that replica holds."""
        return Lifecycle(self._journal, self._models, self._uploads, replica)

    def go_live(self, session_id: str) -> Resumption:
        """Notes that media has begun, or begun again. Gives what the pipeline resumes from."""
        with self._change(session_id) as change:
            change.require_open()
            change.close_challenge()
            session = change.session
            session.first_media_at = session.first_media_at or now()
            session.is_on_call = True
            session.recording = None  # one that failed
            tally = journal.fold(change.db, session_id)
            meeting = _meeting(change, tally)
            self._note_grounds(session)  # now, as another process may be the one to end it
            seconds: float = round((now() - session.first_media_at).total_seconds())
            if session.state == "created":
                change.enter("live", tally.verdict)
            else:  # whoever this is has not been seen yet
                seconds = max(seconds, tally.end + 1)
                tally = _note_gap(change, tally, until=seconds, rejoined=True)
        with self._journal.database() as db:
            earlier = traces.earlier_fingerprints(db, session)
        history = History(tally, seconds, earlier)
        return Resumption(history, session.last_seq, meeting, session)

    def record(self, session_id: str, connection: int, second: Second) -> None:
        with self._change(session_id) as change:
            change.require_open()
            change.append_step(second.event)
            traces.keep(change.db, change.session, connection, second)
            if second.event.verdict == "suspect" and change.session.verdict is None:
                change.session.verdict = "suspect"
                change.report("suspect")

    def record_challenge(self, session_id: str, challenge: Challenge) -> Body:
        with self._change(session_id) as change:
            change.require_open()
            if challenge.status == "pending":
                events = journal.bodies(change.db, session_id)
                asked = [x.get("kind", "digits") for x in events if x.get("status") == "pending"]
                if sum(COUNTS_AS[kind] for kind in (*asked, challenge.kind)) > MAX_CHALLENGES:
                    raise MienError(
                        "too_many_challenges", "This session has had all its challenges."
                    )
            return change.append(challenge.model_dump(mode="json"))

    def note_hang_up(self, session_id: str) -> None:
        """Notes that the call was scored to its end."""
        with suppress(MienError), self._change(session_id) as change:  # unless erased
            change.session.is_on_call = False

    def close_challenge(self, session_id: str) -> None:
        """Closes the digits of a call that broke off, unless another replica holds it now."""
        with suppress(MienError), self._change(session_id) as change:
            change.require_open()
            if holder_of_call(change.db, session_id) == self._replica:
                change.close_challenge()

    def end(self, session_id: str, state: State, actor: str | None = None) -> State | None:
        """Ends a session. Gives the state that it entered, or None if it had ended before."""
        with self._change(session_id) as change:
            if change.session.state in ENDED:
                return None
            if state == "completed":  # or a recording would be dropped unseen
                journal.require_no_waiting_recording(change.session)
            self._end(change, state, _result(change))
            if actor:
                change.audit(actor, f"end.{change.session.state}")
        if change.session.recording:
            self._uploads.discard_all_of(session_id)
        return change.session.state

    def end_with_recording(self, change: Change, steps: Sequence[Step], result: Result) -> None:
        """Stores all of a recording's events and its result at once. It leaves no traces."""
        for step in steps:
            change.append_step(step)
        self._end(change, "completed", result)
        if result.verdict == "suspect":
            change.report("suspect")

    def end_the_overdue(self) -> None:
        """Ends the sessions that nobody called, or whose caller left or stayed too long."""
        unused = (CallSession.state == "created") & (CallSession.expires_at <= now())
        unused &= ~CallSession.recording.has(Recording.status == "processing")
        over = (CallSession.state == "live") & or_(
            CallSession.last_event_at < now() - RECONNECT_GRACE,
            CallSession.first_media_at < now() - LONGEST_CALL,
        )
        overdue = select(CallSession.id).where(unused | over)
        with self._journal.database() as db:
            ids = list(db.scalars(overdue))
        for session_id in ids:
            try:
                with self._change(session_id) as change:
                    if change.db.scalar(overdue.filter_by(id=session_id)):  # still, under the lock
                        self._end(change, "completed", _result(change))
            except Exception as error:  # one that cannot end must not hold up the rest
                log_fault(log, f"Could not end session {session_id}", error)

    def _note_grounds(self, session: CallSession) -> None:
        enrolments = session.profile.enrolments if session.profile else None
        model = {**self._models.facts, "thresholds": THRESHOLDS}
        session.grounds = {"model": model, "enrolments": enrolments}

    def _end(self, change: Change, state: State, result: Result) -> None:
        session = change.session
        if journal.is_overdue(session):
            state = "expired"
        elif result.verdict == "suspect":
            state = "completed"  # cancelling must not make a suspicion vanish
        elif session.profile and session.profile.status == "suspended":
            state = "cancelled"  # it was suspended during the call
        if state in _NO_VERDICT:
            without = {
                "verdict": "inconclusive",
                "reason": Reason.of(state, "past"),
                "next_step": "retry",
            }
            result = result.model_copy(update=without)
        else:
            session.verdict = result.verdict
            if not session.grounds:
                self._note_grounds(session)
        session.result = result.model_dump()
        session.reason_code = result.reason.code if result.reason else None
        session.next_step = result.next_step
        if session.recording and session.awaits_recording:
            session.recording.status = "scored" if state == "completed" else "cancelled"
            session.recording.end_job(error=None)
        if not session.is_first_contact:
            forget_what_cannot_be_added(change)
        if not session.consent:  # so nobody agreed that the portrait is kept
            erase_evidence(change.db, [session.id], kind="portrait")
        change.enter(state, result.verdict)


def _meeting(change: Change, tally: Tally) -> Meeting | None:
    """How the connection that begins now may pick its person."""
    session = change.session
    if not session.is_meeting:
        return None
    if session.state == "created":
        return Meeting(session.point)
    was_clicked = tally.presence.was_clicked or session.point is not None
    return Meeting.resumed(was_clicked, tally.was_ever_trusted)


def _result(change: Change) -> Result:
    session = change.session
    idle = (now() - (session.last_event_at or now())).total_seconds()
    change.close_challenge()
    tally = journal.fold(change.db, session.id)
    if session.is_on_call and idle > LATE_SECONDS:  # nobody knows who has been there since
        tally = _note_gap(change, tally, until=round(tally.end + idle, 2))
    return tally.result(session.min_speech_seconds)


def _note_gap(change: Change, tally: Tally, until: float, rejoined: bool = False) -> Tally:
    unseen = Hint.of(HintCode.NO_MEDIA, Span(start=tally.end, end=until))
    unseen.rejoined = rejoined
    tally = tally.after(unseen)
    change.append({**unseen.model_dump(mode="json"), "verdict": tally.verdict})
    return tally
