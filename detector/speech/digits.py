"""From a transcript to its digits, and to the numbers that the speaker meant by them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from detector.speech.transcriber import CORRECTIONS, HOMOPHONES, NUMBERS, PUNCTUATION, Word

MAX_FILLER_WORDS = 3  # "um, and then"
MIN_DIGITS = 4

_VALUES = {token: value for value, tokens in NUMBERS.items() for token in tokens}


@dataclass(frozen=True)
class Digit:
    value: int
    frame: int


@dataclass(frozen=True)
class Run:
    """Digits with no other word between them."""

    digits: list[Digit]
    words_before: int  # since the last digit
    corrects: bool  # it follows a "no" or a "sorry"


def answers_in(words: Sequence[Word]) -> list[list[Run]]:
    """The runs that belong together, without the odd numbers that come up in any talk."""
    answers: list[list[Run]] = []
    for run in runs_of(words):
        if not answers or (run.words_before > MAX_FILLER_WORDS and not run.corrects):
            answers.append([])
        answers[-1].append(run)
    return [runs for runs in answers if sum(len(run.digits) for run in runs) >= MIN_DIGITS]


def runs_of(words: Sequence[Word]) -> list[Run]:
    runs: list[Run] = []
    other_words = 0
    corrects = False
    follows_tens = False
    for word, value in zip(words, _values(words), strict=True):
        if value is None:
            other_words += word.token not in PUNCTUATION
            corrects |= word.token in CORRECTIONS
        elif follows_tens and 0 < value < 10:
            runs[-1].digits[-1] = Digit(value, word.frame)  # "forty-eight"
        else:
            if other_words or not runs:
                runs.append(Run([], other_words, corrects))
            runs[-1].digits.extend(Digit(int(digit), word.frame) for digit in str(value))
            other_words = 0
            corrects = False
        follows_tens = value is not None and value >= 20
    return runs


def numbers_meant(answers: Sequence[Sequence[Run]], length: int) -> Iterator[list[Digit]]:
    """What stands at the end of each run, where that is `length` digits."""
    for runs in answers:
        standing: list[Digit] = []
        for run in runs:
            if run.corrects:  # the new digits replace the end, as many as they need room for
                standing = standing[: max(0, length - len(run.digits))]
            standing = [*standing, *run.digits][-length:]
            if len(standing) == length:
                yield standing


def _values(words: Sequence[Word]) -> list[int | None]:
    """Each word's number. A "for" or a "to" counts as a digit only right before a number."""
    values: list[int | None] = []
    before_number = False
    for word in reversed(words):
        value = _VALUES.get(word.token, HOMOPHONES.get(word.token) if before_number else None)
        before_number = value is not None or (before_number and word.token in PUNCTUATION)
        values.append(value)
    return values[::-1]
