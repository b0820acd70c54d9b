"""Writes down a few seconds of English speech, favouring numbers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from detector.runtime import Runner
from detector.speech.vocabulary import (
    END,
    MAX_TOKENS,
    NUMBERS,
    PROMPT,
    PUNCTUATION,
    SPEECH_SECONDS,
    TOKENS,
)
from detector.units import SAMPLE_RATE, SAMPLES_PER_FRAME, Array

# Added to the logit of every number alike: where digits were asked for, "ate" is mostly "eight".
NUMBER_BONUS = 2.0
MAX_WORDS = MAX_TOKENS - len(PROMPT)
IDLE_FRAMES = 2  # attention rests on the first frames when it has nowhere else to be
LAST_WORD_FRAMES = 25
STEP_BACK_FRAMES = 8  # more than a word's place is off by

_BONUS = NUMBER_BONUS * np.isin(TOKENS, np.concatenate(list(NUMBERS.values())))


@dataclass(frozen=True)
class Word:
    """A word, a piece of one, or a punctuation mark."""

    token: int
    frame: int  # about where it was said


def transcribe(samples: Array, runner: Runner, prompt: Sequence[int] = PROMPT) -> list[Word]:
    """The words in up to `SPEECH_SECONDS` of sound. It is never told what to expect."""
    padded = np.pad(samples, (0, SPEECH_SECONDS * SAMPLE_RATE - len(samples)))
    speech = runner.run("speech_encoder", samples=padded[None])[0]
    rows = np.zeros((1, MAX_TOKENS), np.int64)
    rows[0, : len(prompt)] = np.searchsorted(TOKENS, prompt)
    frames = len(samples) // SAMPLES_PER_FRAME
    words: list[Word] = []
    for written in range(len(prompt), len(prompt) + MAX_WORDS):
        valid = (np.arange(MAX_TOKENS) < written).astype(np.float32)[None]
        logits, place = runner.run("speech_decoder", speech=speech, tokens=rows, valid=valid)
        # Where whisper hears no word at all, the bonus would make one up.
        is_word = TOKENS[logits.argmax()] not in (END, *PUNCTUATION)
        rows[0, written] = (logits + _BONUS if is_word else logits).argmax()
        if (token := TOKENS[rows[0, written]]) == END:
            break
        frame = IDLE_FRAMES + int(place[0, IDLE_FRAMES:frames].argmax())
        word = Word(token, frame)
        if len(words) == 1:  # the first word also listens for how the speech goes on
            words[0] = Word(words[0].token, min(words[0].frame, frame))
        elif words and _is_repeating(words, word, frames):
            break
        words.append(word)
    return words


def _is_repeating(words: Sequence[Word], new: Word, frames: int) -> bool:
    """Whether whisper has started over, or writes one place of the speech again and again."""
    if words[-1].frame > max(frames - LAST_WORD_FRAMES, new.frame + STEP_BACK_FRAMES):
        return True
    return new.token not in PUNCTUATION and any(
        word.token == new.token and abs(word.frame - new.frame) <= 1 for word in words
    )
