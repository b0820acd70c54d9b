"""Keeps a transcript of a call's seconds, and brings it up to date when an utterance ends."""

from collections.abc import Sequence

import numpy as np

from detector.runtime import Runner
from detector.speech.digits import runs_of
from detector.speech.transcriber import BARE_PROMPT, PROMPT, SPEECH_SECONDS, Word, transcribe
from detector.units import FPS, SAMPLES_PER_FRAME, Array

LEAD_FRAMES = 5  # the voice gate opens late, after the "s" of "six"
PAUSE_FRAMES = 5  # end an utterance, on top of the gap that the voice gate bridges
MAX_FRAMES = (SPEECH_SECONDS - 1) * FPS  # whisper needs to hear the speech end
MAX_UNHEARD_FRAMES = 6 * FPS  # some rooms are never silent
TALK_FRAMES = 2 * FPS  # so much speech without a digit cannot be one misheard digit
WORD_FRAMES = 8  # the shortest word
SKIPPED_FRAMES = 40  # of speech after the last word


class Transcript:
    """Each utterance is heard with those before it, less the pauses: a lone digit is hard to tell.

    A word's frame counts from the first second that was added.
    """

    def __init__(self, runner: Runner) -> None:
        self.words: list[Word] = []
        self._runner = runner
        self._samples = np.zeros((0, SAMPLES_PER_FRAME), np.float32)
        self.voice = np.zeros(0, bool)
        self._heard_until = 0
        self._settled_until = 0  # what lies before is not transcribed again
        self._wants_second_opinion = False

    @property
    def silent_frames(self) -> int:
        """Since the last voice."""
        return len(self.voice) - 1 - int(np.flatnonzero(self.voice).max(initial=-1))

    def correct(self, voice: Array) -> None:
        """Replaces the marks of the newest frames."""
        self.voice[len(self.voice) - len(voice) :] = voice

    def add(self, samples: Array, voice: Array, is_last: bool) -> None:
        frames = samples.reshape(-1, SAMPLES_PER_FRAME)[: len(voice)]
        self._samples = np.concatenate([self._samples, frames], dtype=np.float32)
        self.voice = np.concatenate([self.voice, voice])
        unheard = self.voice[self._heard_until :].sum()
        has_ended = is_last or self.silent_frames >= PAUSE_FRAMES
        if unheard >= (WORD_FRAMES if has_ended else MAX_UNHEARD_FRAMES):
            self._catch_up(has_ended)
        elif self._wants_second_opinion and not unheard:
            # Whisper errs in other places without its example. A quiet second has time for that.
            self._wants_second_opinion = False
            self._rewrite(self._open_frames(), BARE_PROMPT)

    def finish(self) -> None:
        """Transcribes what is left when no more sound will come."""
        if self.voice[self._heard_until :].sum() >= WORD_FRAMES:
            self._catch_up(has_ended=True)

    def _catch_up(self, has_ended: bool) -> None:
        frames = self._open_frames()
        heard = self._rewrite(frames, PROMPT)
        self._heard_until = len(self.voice)
        self._wants_second_opinion = not heard or bool(runs_of(heard))
        if not heard:
            return
        rest = frames[frames > max(word.frame for word in heard)][WORD_FRAMES:]
        if len(rest) >= SKIPPED_FRAMES:  # whisper stopped early, and goes on in the next second
            self._settled_until = self._heard_until = int(rest[0])
        elif has_ended and len(frames) >= TALK_FRAMES and not runs_of(heard):
            self._settled_until = self._heard_until

    def _open_frames(self) -> Array:
        """The newest speech that is not settled."""
        spoken = np.flatnonzero(np.convolve(self.voice, np.ones(LEAD_FRAMES + 1))[LEAD_FRAMES:])
        frames: Array = spoken[spoken >= self._settled_until][-MAX_FRAMES:]
        return frames

    def _rewrite(self, frames: Array, prompt: Sequence[int]) -> list[Word]:
        """Replaces the words from the first of the frames on, and gives the new ones."""
        transcribed = transcribe(self._samples[frames].ravel(), self._runner, prompt)
        heard = [Word(word.token, int(frames[word.frame])) for word in transcribed]
        self.words = [word for word in self.words if word.frame < frames[0]] + heard
        return heard
