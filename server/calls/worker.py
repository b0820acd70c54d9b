"""The thread that decodes, tracks and scores one call, away from the event loop."""

import logging
import queue
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from detector.checks.first_contact import AnyExaminer
from detector.features import Features
from server.calls.challenger import Challenger
from server.inference import heap
from server.inference.scheduler import Client, Scheduler
from server.sessions.lifecycle import Lifecycle
from server.sources.webrtc.decoding import Decoder, Encoded, TooMuch
from server.telemetry.faults import log_fault
from streaming.challenges.answer import Answer
from streaming.features.stream import FeatureStream
from streaming.gates.bitrate import BitrateGate
from streaming.verifier import Verifier

IDLE_TICK_SECONDS = 0.1

_ENDED_ELSEWHERE = ("session_ended", "session_not_found", "not_publishing")

log = logging.getLogger(__name__)


class CallWorker:
    """Never falls behind: it drops pictures that waited too long, and says so with a hint."""

    def __init__(
        self,
        session_id: str,
        lifecycle: Lifecycle,
        scheduler: Scheduler,
        load_examiner: Callable[[], AnyExaminer],
        hang_up: Callable[[], object],
    ) -> None:
        self.lag = 0.0  # seconds that its media waits here. A slow link is not the server's load
        self._session_id = session_id
        self._lifecycle = lifecycle
        self.challenger = Challenger(partial(lifecycle.record_challenge, session_id))
        self._load_examiner = load_examiner
        self._hang_up = hang_up
        self._scheduler = scheduler
        self._waiting: queue.Queue[tuple[Encoded, float]] = queue.Queue(
            scheduler.lag_limits.waiting_frames
        )
        self._began: float | None = None
        self._stopping = False
        self._failed = False
        self._shed_until = -1.0  # the time in the call of the last frame that was dropped here
        self._refused = False
        self._lacks_pictures = False
        self._starvation = BitrateGate()
        self._thread = threading.Thread(target=self._run, name=session_id, daemon=True)

    def deliver(self, encoded: Encoded, began: float) -> None:
        """Never blocks. `began` is the monotonic time of the call's first media."""
        if self._stopping:
            return
        try:
            self._waiting.put_nowait((encoded, time.monotonic()))
        except queue.Full:
            self._shed_until = encoded.time
        if self._began is None:
            self._began = began
            self._thread.start()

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
        heap.give_back()

    def _score(self, runner: Client) -> None:
        before = self._lifecycle.go_live(self._session_id)
        # Only now can the session's portrait no longer change.
        stream, examiner = FeatureStream(runner), replace(self._load_examiner(), runner=runner)
        verifier = Verifier(examiner, before.tally, before.seconds, before.fingerprints)
        listen_for = partial(
            Answer, runner=runner, checkpoint=examiner.checkpoint, recognises=verifier.recognises
        )
        may_ask = "challenge" not in examiner.checks_off
        for start, second in enumerate(self._seconds(stream, runner)):
            overloaded = start <= self._shed_until
            refused = self._refused
            self._refused = refused and self._lacks_pictures  # none comes until a key frame
            screened = self._starvation.screen(second)
            step = verifier.step(screened, overloaded, refused, self._lacks_pictures)
            self._lifecycle.record(
                self._session_id, before.connection, step, verifier.fingerprint, screened
            )
            if runner.media_arrival >= self.challenger.asked_at:
                settled = self.challenger.hear(
                    stream.samples, second, verifier.was_hindered, listen_for
                )
                if settled:
                    verifier.tally = verifier.tally.after(settled)
            # Digits must reach a caller who is still there, and whose answer could be judged.
            if may_ask and not (self._stopping or verifier.was_hindered):
                self.challenger.ask_if_due(verifier.tally, second)
        self.challenger.hang_up()

    def _seconds(self, stream: FeatureStream, runner: Client) -> Iterator[Features]:
        decoder = Decoder()
        while not (self._stopping and self._waiting.empty()):
            yield from stream.finished_seconds(self._take_media(decoder, stream, runner))
        yield from stream.remainder()

    def _take_media(self, decoder: Decoder, stream: FeatureStream, runner: Client) -> float:
        """Tracks the next frame, if one comes. Gives the call's time up to which all is taken."""
        began = self._began or 0.0
        try:
            encoded, runner.media_arrival = self._waiting.get(timeout=IDLE_TICK_SECONDS)
        except queue.Empty:
            runner.media_arrival, self.lag = time.monotonic(), 0.0
            return runner.media_arrival - began
        self.lag = time.monotonic() - runner.media_arrival
        is_late = self.lag > self._scheduler.lag_limits.picture
        if is_late:
            self._shed_until = max(self._shed_until, encoded.time)
        self._refused |= encoded.follows_excess
        self._lacks_pictures = encoded.lacks_pictures
        try:
            decoded = decoder.decode(encoded)  # a late picture too, as the next builds on it
        except TooMuch:
            self._refused, decoded = True, []
        if decoded and encoded.kind == "video":
            self._starvation.note_picture(encoded.time, len(encoded.data))
        if not (is_late and encoded.kind == "video"):
            for media in decoded:
                stream.push(media)
        # While frames decode their timestamps keep time, however late they are.
        return 0.0 if decoded else encoded.time
