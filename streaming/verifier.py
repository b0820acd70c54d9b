"""The sliding buffer: takes features a second at a time, and judges the last eight."""

from collections.abc import Sequence

import numpy as np

from detector.checks import face_shape
from detector.checks.first_contact import AnyExaminer, FirstContact
from detector.checks.fusion import Judgement
from detector.checks.readings import Readings
from detector.checks.replay import REPLAYED, ReplayDetector
from detector.features import Features
from detector.measures.fingerprint import COLUMNS, fingerprint
from detector.runtime import Skipped
from detector.units import FPS, WINDOW_FRAMES, Array
from streaming.events import Hint, Score, Span, Step
from streaming.gates.false_speech import covered_frames, without, without_noise
from streaming.gates.obstacles import obstacle, speech_frames
from streaming.hints import NOT_TALKING, HintCode
from streaming.verdict.tally import Tally

MAX_COVERED_SHARE = 0.5  # of the newest second


class Verifier:
    """`tally` and `start` (in seconds) continue a call that was interrupted.

    `earlier` turns the replay check on. It holds the fingerprints of the person's earlier calls
    and connections, the newest last.
    """

    def __init__(
        self,
        examiner: AnyExaminer,
        tally: Tally | None = None,
        start: float = 0.0,
        earlier: Sequence[Array] | None = None,
    ) -> None:
        self.tally = tally or Tally()
        self.readings: Readings | None = None  # behind the latest score
        self.fingerprint: Array = np.zeros((0, COLUMNS), np.float16)  # of the latest second
        self.was_hindered = False  # something kept speech in the latest second from being scored
        self._examiner = examiner
        self._replays = None
        if earlier is not None and "replay" not in examiner.checks_off:
            enrolled = (
                None if isinstance(examiner, FirstContact) else examiner.reference.fingerprint
            )
            self._replays = ReplayDetector([*earlier] if enrolled is None else [*earlier, enrolled])
        self._start = start
        self._buffer: Features | None = None
        self._trusted: Features | None = None  # the latest window that was genuine
        self._frames = 0
        self._frames_at_last_score = 0

    def step(
        self,
        second: Features,
        overloaded: bool = False,
        refused: bool = False,
        damaged: bool = False,
    ) -> Step:
        """The server was too busy for this second, `refused` its video as over a limit, or got
        video too `damaged` to give a picture.
        """
        second = without_noise(second, self._examiner.checkpoint.front_end)
        joined = second if self._buffer is None else Features.join([self._buffer, second])
        self._buffer = joined[-WINDOW_FRAMES:]
        self._frames += len(second)
        self.fingerprint = fingerprint(joined[-len(second) - 1 :])[-len(second) :]
        if self._replays:
            self._replays.add(self.fingerprint)
        if isinstance(self._examiner, FirstContact):
            self._examiner = self._examiner.having_seen(second)

        excuse = HintCode.TOO_MUCH_VIDEO if refused else HintCode.OVERLOADED if overloaded else None
        covered = self._covered(joined)
        window = without(joined, covered)[-WINDOW_FRAMES:]
        is_covered = covered[-FPS:].mean() > MAX_COVERED_SHARE
        step = self._judge(window, excuse, is_covered, damaged)
        has_obstacle = isinstance(step, Hint) and step.code not in NOT_TALKING
        self.was_hindered = has_obstacle or bool(covered[-FPS:].any())
        self.tally = self.tally.after(step)
        step.verdict = self.tally.verdict
        if isinstance(step, Score):
            step.rolling = self.tally.rolling
            step.checks["challenge"] = self.tally.challenge
            step.awaits_challenge = self.tally.awaits_challenge
        if self.tally.is_match:
            self._trusted = window
        return step

    def recognises(self, features: Features) -> bool:
        """Whether a face could be the caller's, who may look unlike the enrolment today."""
        if self._examiner.recognises(features):
            return True
        if self._trusted is None:
            return False
        # Only what was scored counts: someone else may have come in at the window's end.
        basis = self._examiner.checkpoint.front_end.basis
        shape = basis.shape(self._trusted.landmarks[speech_frames(self._trusted)])
        return face_shape.shows(features, shape, basis, face_shape.SAME_CALL_WITHIN)

    def _covered(self, features: Features) -> Array:
        """A first contact has no mouth to compare with."""
        if isinstance(self._examiner, FirstContact):
            return np.zeros_like(features.voice)
        return covered_frames(features, self._examiner.reference.mouth)

    def _judge(
        self, window: Features, excuse: HintCode | None, is_covered: bool, damaged: bool
    ) -> Step:
        end = self._start + self._frames / FPS
        span = Span(start=round(end - len(window) / FPS, 2), end=round(end, 2))
        speech = speech_frames(window)
        code = excuse or obstacle(window, speech)
        if damaged and code == HintCode.NO_VIDEO:  # the camera is on
            code = HintCode.POOR_CONNECTION
        if is_covered and (code is None or code in NOT_TALKING):
            code = HintCode.MOUTH_COVERED
        if code:
            in_view = code in NOT_TALKING and self.recognises(window[-FPS:])
            # Without speech a match is too unsure to accuse, but it is no sign of life either.
            is_loop = in_view and self._replays is not None and self._replays.evidence() == REPLAYED
            return Hint.of(code, span, in_view and not is_loop)

        try:
            judgement = self._examine(window, speech)
        except Skipped:
            return Hint.of(HintCode.OVERLOADED, span)
        if judgement is None:
            return Hint.of(HintCode.TOO_BLURRED, span)
        if self._replays:
            judgement = judgement.with_veto("replay", self._replays.evidence())
        new_speech = speech[self._frames_at_last_score - self._frames :].sum() / FPS
        self._frames_at_last_score = self._frames
        return Score.of(judgement, span, float(new_speech))

    def _examine(self, window: Features, speech: Array) -> Judgement | None:
        self.readings = self._examiner.read(window, speech)
        return self._examiner.judge(self.readings) if self.readings.clarity else None
