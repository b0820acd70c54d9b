"""The sliding buffer: takes features a second at a time, gates them, and judges the speech."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from detector.checks import face_shape
from detector.checks.base import Readings
from detector.checks.replay import REPLAYED, Replay, ReplayDetector, fingerprint
from detector.examiner import Examiner
from detector.features import Features
from detector.measures.speech import speech_frames
from detector.runtime import Skipped
from detector.units import FPS, WINDOW_FRAMES, Array
from streaming.events import Hint, Score, Span, Step
from streaming.gates import MIN_SPEECH_SECONDS, covered_frames, obstacle, without_noise
from streaming.hints import NOT_TALKING, HintCode
from streaming.own_voice import OwnVoiceGate
from streaming.recent_speech import RecentSpeech
from streaming.verdict.presence import MAX_GLANCE_SECONDS

MAX_COVERED_SHARE = 0.5  # of the newest second
MIN_CLARITY = 0.25  # under it any face scores near 0.5, and would keep the trust of another


class Judged(NamedTuple):
    event: Step  # without what only the whole call can tell, such as the verdict
    readings: Readings | None  # behind a score
    window: Features
    fingerprint: Array  # of the newest second
    was_hindered: bool  # something kept speech in the newest second from being scored


class SlidingBuffer:
    """`start` is in seconds. `earlier` holds the fingerprints of the person's earlier calls and
    connections, the newest last, or is None if no replays are looked for.
    """

    def __init__(self, examiner: Examiner, start: float, earlier: Sequence[Array] | None) -> None:
        self._examiner = examiner
        self._front_end = examiner.checkpoint.front_end
        self.voices = OwnVoiceGate(self._front_end)
        self.is_known_replay = False
        self._replays = None
        if earlier is not None and Replay.name not in examiner.checks_off:
            enrolled = Replay().enrolled(examiner.reference)
            self._replays = ReplayDetector(
                [*earlier, enrolled["fingerprint"]] if enrolled else earlier
            )
        enrolled = face_shape.FaceShape().enrolled(examiner.reference)
        # On a first contact, that of the face with which the call begins.
        self._shape: Array | None = enrolled["shape"] if enrolled else None
        self._trusted: Features | None = None
        self._start = start
        self._buffer: Features | None = None
        self._spoken = RecentSpeech()
        self._frames = 0
        self._frames_at_last_score = 0
        self._frames_when_last_seen = 0

    def add(self, second: Features, fault: HintCode | None, lacks_pictures: bool) -> Judged:
        """A `fault` keeps this second from being scored."""
        self.voices.add(second)
        second = without_noise(second, self._front_end)
        joined = second if self._buffer is None else Features.join([self._buffer, second])
        self._buffer = joined[-WINDOW_FRAMES:]
        self._frames += len(second)
        newest = fingerprint(joined[-len(second) - 1 :])[-len(second) :]
        if self._replays:
            self._replays.add(newest)
        if self._examiner.reference is None and self._shape is None and second.visible.all():
            self._shape = self._front_end.basis.shape(second.landmarks)

        covered = covered_frames(joined, self._examiner.reference)
        others = self.voices.others[-len(joined) :]
        window = joined.without_speech(covered | others)[-WINDOW_FRAMES:]
        speech = speech_frames(window)
        spoken = self._spoken.update(window, speech, self._frames)
        code = fault or self._obstacle(window, speech, spoken, joined.voice)
        if lacks_pictures and code == HintCode.NO_VIDEO:  # the camera is on
            code = HintCode.POOR_CONNECTION
        if covered[-FPS:].mean() > MAX_COVERED_SHARE and (code is None or code in NOT_TALKING):
            code = HintCode.MOUTH_COVERED
        event, readings = (self._hint(code, window), None) if code else self._score(window, spoken)
        self._watch(event)
        has_obstacle = isinstance(event, Hint) and event.code not in NOT_TALKING
        return Judged(event, readings, window, newest, has_obstacle or bool(covered[-FPS:].any()))

    def trust(self, window: Features) -> None:
        """From now on the face in this window is recognised too."""
        self._trusted = window

    def forget_face(self) -> None:
        """From now on it is another person, for whom nothing that came before may speak."""
        self._buffer = None
        self._spoken = RecentSpeech()
        self._trusted = None
        if self._examiner.reference is None:
            self._shape = None

    def recognises(self, features: Features) -> bool:
        """Whether a face could be the caller's, who may look unlike the enrolment today."""
        if not features.visible.any():
            return False
        if self._examiner.reference and face_shape.FaceShape.name in self._examiner.checks_off:
            return True
        basis = self._front_end.basis
        seen = basis.shape(features.landmarks[features.visible])
        metric = self._examiner.calibration.shape_metric
        known = self._shape
        if (
            known is not None
            and face_shape.distance(seen, known, metric) <= face_shape.SAME_FACE_WITHIN
        ):
            return True
        if self._trusted is None:
            return False
        # Only what was scored counts: someone else may have come in at the window's end.
        trusted = basis.shape(self._trusted.landmarks[speech_frames(self._trusted)])
        return face_shape.distance(seen, trusted) <= face_shape.SAME_CALL_WITHIN

    def _obstacle(
        self, window: Features, speech: Array, spoken: Features, any_voice: Array
    ) -> HintCode | None:
        code = obstacle(window, speech, int(spoken.voice.sum()))
        if code in (HintCode.NO_SPEECH, HintCode.MOUTH_STILL):
            return self.voices.hint(any_voice) or code
        return code

    def _hint(self, code: HintCode, window: Features) -> Hint:
        in_view = code in NOT_TALKING and self._is_in_view(window[-FPS:])
        # Without speech a match is too unsure to accuse, but it is no sign of life either.
        is_loop = in_view and self._replays is not None and self._replays.evidence() == REPLAYED
        return Hint.of(code, self._span(len(window)), in_view and not is_loop)

    def _is_in_view(self, second: Features) -> bool:
        return self.recognises(second)

    def _score(self, window: Features, spoken: Features) -> tuple[Step, Readings | None]:
        try:
            readings = self._examiner.read(spoken, spoken.voice)
            last = self._spoken.last_answer()
            if last and last.voice.sum() >= MIN_SPEECH_SECONDS * FPS:
                readings = replace(readings, last_answer=self._examiner.read(last, last.voice))
        except Skipped:
            return self._hint(HintCode.OVERLOADED, window), None
        if readings.clarity < MIN_CLARITY:
            return self._hint(HintCode.TOO_BLURRED, window), None
        judgement = self._examiner.judge(readings)
        if self._replays:
            evidence = REPLAYED if self.is_known_replay else self._replays.evidence()
            judgement = judgement.with_veto(Replay.name, evidence)
        numbers = self._spoken.numbers
        new_speech = spoken.voice[numbers >= self._frames_at_last_score].sum() / FPS
        self._frames_at_last_score = self._frames
        span = self._span(max(len(window), self._frames - int(numbers[0])))
        return Score.of(judgement, span, float(new_speech)), readings

    def _watch(self, event: Step) -> None:
        """After an absence it could be anyone, and what was said before must not speak for them."""
        if isinstance(event, Score) or event.owner_in_view:
            self._frames_when_last_seen = self._frames
        elif self._frames - self._frames_when_last_seen > MAX_GLANCE_SECONDS * FPS:
            self._spoken.forget(max(self._frames_when_last_seen, self._frames - WINDOW_FRAMES))

    def _span(self, frames: int) -> Span:
        end = self._start + self._frames / FPS
        return Span(start=round(end - frames / FPS, 2), end=round(end, 2))
