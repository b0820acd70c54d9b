"""Writes down a few seconds of English speech, favouring numbers.

It keeps only a part of whisper's vocabulary. All tokens are given by whisper's own ids.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from detector.runtime import Runner
from detector.units import SAMPLE_RATE, SAMPLES_PER_FRAME, Array

SPEECH_SECONDS = 10  # the most that is transcribed at once
MAX_TOKENS = 56  # of the prompt and the transcript together

# fmt: off
NUMBERS = {  # each value's word, then its other spellings
    0: (4018, 17182, 1954, 876, 277, 422),  # with "oh" and "o"
    1: (472, 1485), 2: (732, 4453), 3: (1045, 6244), 4: (1451, 7451), 5: (1732, 9436),
    6: (2309, 11678), 7: (3407, 14868), 8: (3180, 17708), 9: (4949, 18939),
    10: (2064,), 11: (21090,), 12: (14390,), 13: (31534,), 14: (32253,), 15: (18126,),
    16: (27847,), 17: (39532,), 18: (31755,), 19: (31555,), 20: (7699,), 30: (11790,),
    40: (15815,), 50: (13442,), 60: (21390,), 70: (25662,), 80: (26348,), 90: (25063,),
}
HOMOPHONES = {337: 4, 1171: 4, 281: 2, 1407: 2, 886: 2, 1582: 1}  # for, to, too, won
CORRECTIONS = (572, 883, 2597, 4919, 914, 1699, 3802, 767)  # no, sorry, mean, wait, actually
PUNCTUATION = (11, 13, 30)  # comma, full stop, question mark
_LETTERS = (6, *range(32, 58), *range(64, 90))  # with the apostrophe
# Without them whisper writes numbers in words. In numerals it drops and doubles digits.
_NUMERALS_AND_SIGNS = (
    353, 359, 485, 502, 503, 522, 542, 568, 628, 805, 873, 889, 893, 902, 918, 922, 931, 945, 1017,
    1025, 1097, 1266, 1294, 1350, 1360, 1386, 1432, 1525, 1614, 1649, 1722, 1811, 1848, 1853, 1883,
    1958, 1982, 2009, 2119, 2217, 2272, 2298, 2319, 2331, 2411, 2443, 2460, 2494, 2506, 2566, 2625,
    2627, 2751, 2803, 2945, 2963, 2975, 3050, 3165, 3182, 3246, 3253, 3268, 3279, 3282, 3356, 3405,
    3433, 3446, 3499, 3529, 3536, 3552, 3693, 3705, 3824, 3846, 3961,
)
# fmt: on
# The commonest pieces of words. They spell all other talk, which would else be taken for numbers.
_PIECES = set(range(256, 4000)).difference(_NUMERALS_AND_SIGNS)

END = 50257
_EARLIER_TEXT = 50361
_START = 50258
_ENGLISH = 50259
_TRANSCRIBE = 50359
_NO_TIMES = 50363
# "eight five zero nine two, and the next number is". It sets the style, and never depends on what
# the caller should say. If it ended in a digit, whisper would skip that digit in the answer.
_EXAMPLE = (*(NUMBERS[digit][0] for digit in (8, 5, 0, 9, 2)), 11, 293, 264, 958, 1230, 307)
BARE_PROMPT = (_START, _ENGLISH, _TRANSCRIBE, _NO_TIMES)
PROMPT = (_EARLIER_TEXT, *_EXAMPLE, *BARE_PROMPT)

# The decoder's rows. A change here changes its graph.
TOKENS = tuple(
    sorted(_PIECES.union(*NUMBERS.values(), CORRECTIONS, PUNCTUATION, _LETTERS, PROMPT, [END]))
)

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
