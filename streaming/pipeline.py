"""The one object behind calls, `verify`, `screen` and `evaluate`: media in, events out.

media → clock → features → 8 s buffer → gates → checks → fusion → verdict
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from detector.checks.base import Readings
from detector.examiner import Examiner
from detector.features import Features
from detector.units import FPS, Array
from streaming.buffer import SlidingBuffer
from streaming.challenges.answer import Answer
from streaming.challenges.movements import MovementAnswer
from streaming.events import Challenge, ChallengeStatus, Point, Score, Step
from streaming.features.stream import FeatureStream
from streaming.gates import BitrateGate
from streaming.hints import HintCode
from streaming.media.frames import Media
from streaming.meeting.buffer import MeetingBuffer
from streaming.meeting.choice import Meeting
from streaming.meeting.follower import Follower
from streaming.meeting.video import MeetingVideo
from streaming.verdict.result import Reason, Result
from streaming.verdict.tally import MIN_SPEECH_TO_ACCUSE, Tally
from streaming.wording import OTHER_SOUND, reason_message

PAUSE_FRAMES = 15  # without a voice: longer than a breath


@dataclass(frozen=True)
class Policy:
    """All that differs between the ways in which a pipeline is used."""

    finds_replays: bool
    asks_for_digits: bool
    is_file: bool  # so its messages speak of no camera, microphone or connection
    min_speech: float = MIN_SPEECH_TO_ACCUSE  # the seconds that a genuine result needs
    meeting: Meeting | None = None  # if the picture may hold several people
    speech_before_challenge: float | None = None  # on each connection, if the call is unattended


CALL = Policy(finds_replays=True, asks_for_digits=True, is_file=False)
RECORDING = Policy(finds_replays=False, asks_for_digits=False, is_file=True)


@dataclass(frozen=True)
class History:
    """What went before this connection of a call."""

    tally: Tally = field(default_factory=Tally)
    seconds: float = 0.0
    fingerprints: Sequence[Array] = ()  # of the person's calls and connections, the newest last


@dataclass(frozen=True)
class Faults:
    """What kept a live source's media from reaching the pipeline."""

    dropped_until: float = -1.0  # the server was too busy for media up to this time in the call
    refused: bool = False  # video was over a limit
    lacks_pictures: bool = False  # video arrives, but too damaged to give a picture


@dataclass(frozen=True)
class Second:
    """All that one second of media gave."""

    event: Step
    features: Features
    fingerprint: Array  # to know a replay of this second by
    readings: Readings | None  # behind a score
    answered: Challenge | None  # a challenge that this second settled
    attempt_due: int | None  # the call owes digits, and now is a good moment to ask


class Pipeline:
    """Judges one connection of a call, or one recording. One thread at a time may use it.

    A live source calls `push` and `advance` in turn, and `finish` at the end. `run` does that for
    a whole recording, and `run_features` for one that is tracked already.
    """

    def __init__(self, policy: Policy, examiner: Examiner, history: History | None = None) -> None:
        history = history or History()
        self._policy = policy
        self._examiner = examiner
        self._bitrate = BitrateGate()
        earlier = history.fingerprints if policy.finds_replays else None
        self._follower = Follower(examiner, policy.meeting) if policy.meeting else None
        if self._follower:
            self._stream = FeatureStream(examiner.runner, video=MeetingVideo(self._follower))
            self._buffer: SlidingBuffer = MeetingBuffer(
                examiner, history.seconds, earlier, self._follower
            )
        else:
            self._stream = FeatureStream(examiner.runner)
            self._buffer = SlidingBuffer(examiner, history.seconds, earlier)
        self._tally = history.tally
        self._faults = Faults()
        self._seconds = 0
        self._listening: tuple[Challenge, Answer | MovementAnswer] | None = None
        self._last_second: Features | None = None

    def run(self, recording: Iterable[Media]) -> Iterator[Second]:
        for media in recording:
            self.push(media)
            yield from self.advance()
        yield from self.finish()

    def run_features(self, clip: Features) -> list[Second]:
        return [self._judge(clip[start : start + FPS]) for start in range(0, len(clip), FPS)]

    def push(self, media: Media) -> None:
        if media.encoded_bytes is not None:
            self._bitrate.note_picture(media.time, media.encoded_bytes, media.quantiser)
        self._stream.push(media)

    def note(self, faults: Faults) -> None:
        self._faults = Faults(
            dropped_until=max(faults.dropped_until, self._faults.dropped_until),
            refused=faults.refused or self._faults.refused,
            lacks_pictures=faults.lacks_pictures,
        )

    def advance(self, now: float = 0.0) -> Iterator[Second]:
        """Judges each second that is whole or overdue. `now` lets time pass when no media does."""
        return (self._judge(*second) for second in self._stream.finished_seconds(now))

    def finish(self) -> Iterator[Second]:
        """Judges what is left when the media has ended."""
        return (self._judge(*second) for second in self._stream.remainder())

    def listen_for(self, challenge: Challenge) -> None:
        """Takes the media from now on as the answer to this challenge."""
        examiner = self._examiner
        buffer = self._buffer
        answer: Answer | MovementAnswer
        if challenge.kind == "movements":
            answer = MovementAnswer(challenge.movements, self._last_second, buffer.recognises)
        else:
            answer = Answer(
                challenge.digits,
                examiner.runner,
                examiner.checkpoint,
                buffer.recognises,
                buffer.voices,
            )
        self._listening = challenge, answer

    def note_replay(self) -> None:
        """The picture has been found in footage that this pipeline was not given."""
        self._buffer.is_known_replay = True

    def choose_face(self, point: Point) -> None:
        """Follows the face that an agent has chosen in a meeting."""
        if self._follower:
            self._follower.choose(point)

    def cut_short(self) -> ChallengeStatus:
        """What an open challenge comes to when the caller hangs up."""
        return self._listening[1].cut_short() if self._listening else "interrupted"

    def result(self) -> Result:
        """The verdict on all the media so far."""
        result = self._tally.result(self._policy.min_speech)
        if self._policy.is_file and result.reason:
            result.reason = Reason.of(result.reason.code, "file")
            if result.checks["lip_sync"] == "fail":
                result.reason.message += f" {OTHER_SOUND}"
        return result

    def _judge(self, features: Features, samples: Array | None = None) -> Second:
        faults = self._faults
        fault = HintCode.OVERLOADED if self._seconds <= faults.dropped_until else None
        if faults.refused:
            fault = HintCode.TOO_MUCH_VIDEO
            # After a refusal no picture comes until a key frame, and the refusal is to blame.
            self._faults = replace(faults, refused=faults.lacks_pictures)
        if self._follower and self._follower.take_change():
            self._buffer.forget_face()
            if self._tally.speech or self._tally.challenges.answer:
                fault = HintCode.FACE_CHANGED
        self._seconds += 1
        screened = self._bitrate.screen(features)
        judged = self._buffer.add(screened, fault, faults.lacks_pictures)
        self._count(judged.event)
        if self._tally.is_match:
            self._buffer.trust(judged.window)
        answered = None if samples is None else self._hear(samples, features, judged.was_hindered)
        self._last_second = features
        # A challenge is asked only when its answer could be judged.
        due = None if judged.was_hindered else self._attempt_due(judged.window)
        return Second(judged.event, screened, judged.fingerprint, judged.readings, answered, due)

    def _count(self, event: Step) -> None:
        """Adds the event to the tally, and to the event what the tally knows."""
        self._tally = tally = self._tally.after(event)
        event.verdict = tally.verdict
        if isinstance(event, Score):
            event.rolling = tally.rolling
            event.checks["challenge"] = tally.challenge
            event.awaits_challenge = tally.awaits_challenge
        elif self._policy.is_file:
            event.message = reason_message(event.code, "file")

    def _hear(self, samples: Array, features: Features, was_hindered: bool) -> Challenge | None:
        if not self._listening:
            return None
        challenge, answer = self._listening
        if not (status := answer.hear(samples, features, was_hindered)):
            return None
        self._listening = None
        answered = challenge.model_copy(update={"status": status})
        self._tally = self._tally.after(answered)
        return answered

    def _attempt_due(self, features: Features) -> int | None:
        if not self._policy.asks_for_digits or "challenge" in self._examiner.checks_off:
            return None
        if needed := self._policy.speech_before_challenge:
            return 1 if self._tally.challenges.speech_on_connection >= needed else None
        is_pause = not features.voice[-PAUSE_FRAMES:].any()
        return self._tally.challenges.attempt_due(self._tally.needs_challenge, is_pause)
