"""A call's scores over time, and the stretches that deserve a look."""

from collections.abc import Iterator, Sequence, Set
from itertools import groupby
from typing import Literal, NamedTuple

from pydantic import BaseModel, Field

from streaming.events import Concern, Score, Span, Step, concern_of
from streaming.hints import NOT_TALKING
from streaming.wording import CHECKS, HINTS, LABELS, LEANED, NOT_CONNECTED, NOT_RECOGNISED

MIN_SECONDS = 2  # less is a glance aside, or one window's noise


class TimelineScore(BaseModel):
    """One scored second."""

    at: float = Field(description="Seconds since the session's first media.")
    score: float = Field(description="From 0 to 1. Higher is more authentic.")
    rolling: float = Field(description="The running score, from 0 to 1.")


class FlaggedStretch(Span):
    """A part of the call that deserves a look. A single second counts only in a suspect call."""

    kind: Literal["failed", "unclear", "unseen"] = Field(
        description="A check failed, a check only leaned against the caller, or nothing was scored."
    )
    label: str = Field(description="The kind, as a word for a reader.")
    message: str = Field(description="What was observed.")


class Timeline(BaseModel):
    """A call's scores over time."""

    seconds: float = Field(description="The length of the call.")
    scores: list[TimelineScore]
    flagged: list[FlaggedStretch]


class _Second(NamedTuple):
    start: float
    end: float
    kind: Concern
    causes: tuple[str, ...] = ()  # the names of failed checks, or why it was unseen
    accuses: bool = False


def timeline(steps: Sequence[Step], findings: Set[str]) -> Timeline:
    """The report's timeline. Only a check among the call's `findings` is said to have failed."""
    flagged = []
    for kind, run in groupby(_seconds(steps), lambda second: second.kind):
        seconds = list(run)
        is_long = seconds[-1].end - seconds[0].start >= MIN_SECONDS
        if kind != "fine" and (is_long or any(second.accuses for second in seconds)):
            flagged.append(_stretch(seconds, findings))
    scores = [
        TimelineScore(at=x.window.end, score=round(x.score, 3), rolling=round(x.rolling, 3))
        for x in steps
        if isinstance(x, Score)
    ]
    return Timeline(seconds=steps[-1].window.end if steps else 0, scores=scores, flagged=flagged)


def _stretch(seconds: Sequence[_Second], findings: Set[str]) -> FlaggedStretch:
    kind: Literal["failed", "unclear", "unseen"] = "unseen"
    sentences = list(dict.fromkeys(cause for second in seconds for cause in second.causes))
    if seconds[0].kind == "failed":
        names = sentences
        failures = [CHECKS[name].failed for name in names if name in findings]
        kind = "failed" if failures else "unclear"
        sentences = failures or [LEANED.format(title=CHECKS[name].title) for name in names]
    return FlaggedStretch(
        start=seconds[0].start,
        end=seconds[-1].end,
        kind=kind,
        label=LABELS[kind],
        message=" ".join(sentences),
    )


def _seconds(steps: Sequence[Step]) -> Iterator[_Second]:
    previous_end = 0.0
    for step in steps:
        end = step.window.end
        start = max(previous_end, round(end - 1, 2))
        if start > previous_end:
            yield _Second(previous_end, start, "unseen", (NOT_CONNECTED,))
        previous_end = end
        yield _Second(start, end, concern_of(step), _causes(step), _accuses(step))


def _causes(step: Step) -> tuple[str, ...]:
    if isinstance(step, Score):
        return step.failed_checks()
    return (HINTS[step.code].past, *([NOT_RECOGNISED] if step.code in NOT_TALKING else []))


def _accuses(step: Step) -> bool:
    return isinstance(step, Score) and step.verdict == "suspect"
