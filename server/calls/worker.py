"""The thread that decodes, tracks and scores one call, away from the event loop."""

import logging
import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from detector.examiner import Examiner
from server.calls.challenger import Challenger
from server.calls.earlier_calls import EarlierCalls
from server.capacity import free_memory
from server.evidence.recorder import Recorder
from server.evidence.service import EvidenceService
from server.evidence.stills import Stills
from server.inference.scheduler import Client, Scheduler
from server.sessions import unattended
from server.sessions.duplicates import EarlierRecords
from server.sessions.lifecycle import Lifecycle, Resumption
from server.sources.base import Frame, Source
from server.telemetry.faults import log_fault
from streaming.events import Point
from streaming.pipeline import CALL, Faults, Pipeline, Second

IDLE_TICK_SECONDS = 0.1

_ENDED_ELSEWHERE = ("session_ended", "session_not_found", "not_publishing")

log = logging.getLogger(__name__)


class CallWorker:
    """Runs a source's media through a pipeline, and stores the events.

    It never falls behind: it drops pictures that waited too long, and says so with a hint.
    """

    def __init__(
        self,
        session_id: str,
        source: Source[Any],
        lifecycle: Lifecycle,
        scheduler: Scheduler,
        load_examiner: Callable[[], Examiner],
        hang_up: Callable[[], object],
        evidence: EvidenceService,
        records: EarlierRecords,
    ) -> None:
        self.lag = 0.0  # seconds that its media waits here. A slow link is not the server's load
        self.last_arrival = time.monotonic()
        self.has_picture = False
        self.is_complete = False  # an unattended check has nothing left to ask
        self._session_id = session_id
        self._source = source
        self._lifecycle = lifecycle
        self.challenger = Challenger(partial(lifecycle.record_challenge, session_id))
        self._load_examiner = load_examiner
        self._hang_up = hang_up
        self._scheduler = scheduler
        self._evidence = evidence
        self._recorder = Recorder(evidence, session_id, "caller_recording")
        self._stills: Stills | None = None
        self._records = records
        self._earlier: EarlierCalls | None = None
        self._waiting: queue.Queue[tuple[Frame, float]] = queue.Queue(
            scheduler.lag_limits.waiting_frames
        )
        self._points: deque[Point] = deque(maxlen=1)  # the newest that the thread has not taken
        self._began: float | None = None  # the monotonic time of the call's time zero
        self._stopping = False
        self._failed = False
        self._shed_until = -1.0  # the time in the call of the last frame that was dropped here
        self._thread = threading.Thread(target=self._run, name=session_id, daemon=True)

    def deliver(self, frame: Frame) -> None:
        """Queues a frame for the thread, which the first frame starts. It never blocks."""
        if self._stopping:
            return
        self.last_arrival = time.monotonic()
        self.has_picture |= frame.kind == "video"
        if self._recorder.is_taking:
            self._recorder.put(self._source.encoded(frame))
        try:
            self._waiting.put_nowait((frame, self.last_arrival))
        except queue.Full:
            self._shed_until = frame.time
        if self._began is None:
            self._began = self.last_arrival - frame.time
            self._thread.start()

    def choose_face(self, point: Point) -> None:
        """Safe from any thread."""
        self._points.append(point)

    def finish(self) -> bool:
        """Blocks until what has arrived is scored. False if nothing was, or scoring broke off."""
        self._stopping = True
        if self._began is None:
            return False
        self._thread.join()
        return not self._failed

    def _run(self) -> None:
        try:
            with self._scheduler.call() as runner:
                self._score(runner)
        except Exception as error:
            self._failed = True
            if getattr(error, "code", None) not in _ENDED_ELSEWHERE:
                log_fault(log, f"Scoring failed in session {self._session_id}", error)
            self._hang_up()
        self._recorder.close()
        if self._stills:
            self._stills.close()
        if self._earlier:
            self._earlier.close()
        free_memory()

    def _score(self, runner: Client) -> None:
        before = self._lifecycle.go_live(self._session_id)
        pipeline = self._begin(before, runner)
        log.debug("Scoring of session %s begins at %g s", self._session_id, before.history.seconds)
        for second in self._seconds(pipeline, runner):
            self._lifecycle.record(self._session_id, before.connection, second)
            # A log outlives erasure, so it gets no score and no verdict.
            log.debug(
                "Session %s at %g s: %s, %.2f s behind",
                self._session_id,
                second.event.window.end,
                getattr(second.event, "code", "scored"),
                self.lag,
            )
            if self._earlier and self._earlier.shows_a_replay(second):
                pipeline.note_replay()
            if self._stills:
                self._stills.note(second, self.challenger.is_waiting)
            if second.answered:
                self.challenger.settle(second.answered)
            if second.attempt_due and not self._stopping:  # it must reach the caller
                self.challenger.ask_once(second.attempt_due)
            if before.session.is_unattended and self.challenger.is_done and not self.is_complete:
                self.is_complete = True
                self._hang_up()
        self.challenger.hang_up(pipeline.cut_short())

    def _begin(self, before: Resumption, runner: Client) -> Pipeline:
        session = before.session
        self.challenger.kinds = unattended.challenge_kinds(session)
        self._recorder.start(before.history.seconds)
        if session.evidence != "none":
            self._stills = Stills(self._evidence, session.id, before.history.seconds)
        # Only now can the session's portrait no longer change.
        examiner = replace(self._load_examiner(), runner=runner)
        if session.is_first_contact and not session.is_meeting and self._records.is_on:
            self._earlier = EarlierCalls(self._records, session.id, examiner)
        speech = unattended.speech_before_challenge(session)
        policy = replace(CALL, meeting=before.meeting, speech_before_challenge=speech)
        return Pipeline(policy, examiner, before.history)

    def _seconds(self, pipeline: Pipeline, runner: Client) -> Iterator[Second]:
        while not (self._stopping and self._waiting.empty()):
            now = self._take_media(pipeline, runner)
            if self._points:
                pipeline.choose_face(self._points.pop())
            if challenge := self.challenger.take_new(runner.media_arrival):
                log.debug("Session %s listens for challenge %s", self._session_id, challenge.id)
                pipeline.listen_for(challenge)
            yield from pipeline.advance(now)
        yield from pipeline.finish()

    def _take_media(self, pipeline: Pipeline, runner: Client) -> float:
        """Tracks the next frame, if one comes. Gives the call's time up to which all is taken."""
        try:
            frame, runner.media_arrival = self._waiting.get(timeout=IDLE_TICK_SECONDS)
        except queue.Empty:
            runner.media_arrival = time.monotonic()
            self.lag = 0.0
            return runner.media_arrival - (self._began or 0.0)
        self.lag = time.monotonic() - runner.media_arrival
        is_late = self.lag > self._scheduler.lag_limits.picture
        if is_late:
            self._shed_until = max(self._shed_until, frame.time)
        decoded = self._source.decode(frame)  # a late picture too, as the next builds on it
        pipeline.note(Faults(self._shed_until, decoded.refused, decoded.lacks_pictures))
        if not (is_late and frame.kind == "video"):
            for media in decoded.media:
                pipeline.push(media)
                if self._stills:
                    self._stills.see(media)
        # While frames decode their timestamps keep time, however late they are.
        return 0.0 if decoded.media else frame.time
