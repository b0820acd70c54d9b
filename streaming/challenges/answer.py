"""A challenge: random digits, whether the caller says them, and whether the lips do."""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from detector.face.closeups import detail
from detector.features import Features
from detector.measures.clarity import SHARP_ENOUGH, clarity
from detector.measures.speech import speech_frames
from detector.measures.traits import describe
from detector.runtime import Runner
from detector.speech.digits import Digit, answers_in, numbers_meant
from detector.units import FPS, Array
from detector.weights.checkpoint import Checkpoint, FrontEnd
from streaming.challenges.transcript import Transcript
from streaming.events import ChallengeStatus
from streaming.gates import picture_obstacle
from streaming.own_voice import OwnVoiceGate, is_as_loud

DIGITS = 5
ANSWER_SECONDS = 20
# Whatever is said, so many numbers at most are compared with the right one, of 46,060.
MAX_GUESSES = 5
MAX_DIGITS_SAID = 3 * DIGITS  # more is a recital
CORRECTION_SECONDS = 4  # of silence after a wrong answer, in which it can be put right

MARGIN_FRAMES = 12  # a word's place is one frame of it
MIN_FRAMES = 64  # in fewer, any lips agree with any voice
# The first two leave a gap in which the answer is neither believed nor held against the caller.
# So do the next two.
STILL_SHARE = 0.25  # of the voice, during which the mouth moves
MOVING_SHARE = 0.5
OUT_OF_STEP = 0.08  # of `Sync.agreement`
IN_STEP = 0.18
MIN_CLARITY = 0.5


def new_digits() -> str:
    """Whisper loses its place in "4 4" and "4 7 4", so neither occurs. Counting never answers."""
    digits: list[int] = []
    while len(digits) < DIGITS:
        digits.append(secrets.choice([digit for digit in range(10) if digit not in digits[-2:]]))
    steps = {(after - before) % 10 for before, after in pairwise(digits)}
    return new_digits() if steps in ({1}, {9}) else "".join(map(str, digits))


class Answer:
    """Listens for one set of digits. `voices` takes each second before this does."""

    def __init__(
        self,
        digits: str,
        runner: Runner,
        checkpoint: Checkpoint,
        recognises: Callable[[Features], bool],
        voices: OwnVoiceGate,
    ) -> None:
        self._digits = digits
        self._recognises = recognises
        self._voices = voices
        self._level_before = voices.level
        self._had_other_voice = voices.has_other_voice
        self._front_end = checkpoint.front_end
        self._transcript = Transcript(runner)
        self._seconds: list[Features] = []
        self._hindered: list[bool] = []
        self._guesses: set[str] = set()
        self._digits_said = 0

    def hear(self, samples: Array, second: Features, was_hindered: bool) -> ChallengeStatus | None:
        """Takes each second after the digits were shown, until it gives a status."""
        self._seconds.append(second)
        self._hindered.append(was_hindered)
        is_last = len(self._seconds) >= ANSWER_SECONDS
        # The agent may read the digits aloud. What leaks in of that is no answer.
        last_two = np.concatenate([x.voice for x in self._seconds[-2:]])
        echo = self._voices.echo[-len(last_two) :]
        voice = last_two & ~echo
        self._transcript.correct(voice[: -len(second)])
        self._transcript.add(samples, voice[-len(second) :], is_last)
        if status := self._by_the_words():
            return status
        has_finished = is_last or self._transcript.silent_frames >= CORRECTION_SECONDS * FPS
        if has_finished and self._digits_said:
            return "misheard"
        return "unanswered" if is_last else None

    def cut_short(self) -> ChallengeStatus:
        """The status at a hang-up. A whole answer counts, so hanging up takes none back."""
        self._transcript.finish()
        return self._by_the_words() or ("misheard" if self._guesses else "interrupted")

    def _by_the_words(self) -> ChallengeStatus | None:
        answers = answers_in(self._transcript.words)
        said = sum(len(run.digits) for runs in answers for run in runs)
        self._digits_said = max(self._digits_said, said)  # a second opinion may hear none
        if self._digits_said > MAX_DIGITS_SAID:
            return "misheard"
        for number in numbers_meant(answers, len(self._digits)):
            self._guesses.add(guess := "".join(str(digit.value) for digit in number))
            if guess == self._digits:
                return self._by_the_lips(number)
            if len(self._guesses) >= MAX_GUESSES:
                return "misheard"
        return None

    def _by_the_lips(self, number: list[Digit]) -> ChallengeStatus:
        frames = [digit.frame for digit in number]
        # A forger would spoil these seconds to go unscored, and an owner's lips cannot be read.
        if any(self._hindered[max(0, min(frames) // FPS - 1) : max(frames) // FPS + 2]):
            return "misheard"
        call = replace(Features.join(self._seconds), voice=self._transcript.voice)
        follow = lips_follow(call, frames, self._front_end)
        # An answer may be too short to be scored, and then nothing else sees whose lips they were.
        around = (call[max(0, frame - FPS // 2) : frame + FPS // 2] for frame in frames)
        if follow is None or (follow and not all(map(self._recognises, around))):
            return "misheard"
        if follow:
            return "passed"
        said = call[min(frames) : max(frames) + 1]
        return "misheard" if self._may_be_echo(said) else "lips_still"

    def _may_be_echo(self, said: Features) -> bool:
        """`lips_still` is for good, so a caller who mouths what the agent reads must not get it."""
        level = self._voices.level if self._level_before is None else self._level_before
        return self._had_other_voice or self._voices.has_echo or not is_as_loud(said, level)


def lips_follow(call: Features, digit_frames: Sequence[int], front_end: FrontEnd) -> bool | None:
    """Whether the lips said the digits, or None where it cannot be told.

    Talk before or after the digits does not vouch for them.
    """
    first = min(digit_frames)
    last = max(digit_frames)
    margin = max(MARGIN_FRAMES, (MIN_FRAMES - (last - first)) // 2)
    said = call[max(0, first - margin) : last + margin]
    spoken = np.sum(said.voice & said.heard & said.visible)
    if picture_obstacle(said) or not spoken:
        return None
    speech = speech_frames(said)
    if (moving := speech.sum() / spoken) >= STILL_SHARE:
        agreement = describe(said, speech, front_end).sync
        if agreement >= IN_STEP and moving >= MOVING_SHARE:
            return True
        if agreement >= OUT_OF_STEP:
            return None
    return False if _is_clear(said) else None


def _is_clear(said: Features) -> bool:
    """Throughout: a stall or a blur would be enough to make honest lips look wrong."""
    starts = (*range(0, len(said) - FPS, FPS // 2), max(0, len(said) - FPS))
    if any(picture_obstacle(said[start : start + FPS]) for start in starts):
        return False
    seen = detail(said.landmarks[said.visible], said.placement[said.visible, 2])
    return clarity(said, SHARP_ENOUGH, seen) >= MIN_CLARITY
