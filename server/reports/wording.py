"""The part of a report that tells in words what was observed in the call."""

from collections.abc import Collection, Sequence
from functools import reduce
from typing import Literal

from pydantic import BaseModel, Field, TypeAdapter

from detector.calibration.fusion import Outcome
from server.reports.timeline import Timeline, timeline
from server.sessions.events import Timestamp
from server.sessions.journal import Body
from streaming import wording
from streaming.events import CallEvent, Challenge, ChallengeKind, ChallengeStatus, Movement
from streaming.verdict.tally import Result, Tally

Finding = Literal[Outcome, "unclear"]

_CALL_EVENTS: TypeAdapter[list[CallEvent]] = TypeAdapter(list[CallEvent])


class Explanation(BaseModel):
    """What one check observed. Show a reader its `finding`, and not the report's `checks`.

    A check that is `fail` there is only `unclear` here, unless the call has 4 s of scored speech
    and the check's mean evidence is under −2. In a call that became `suspect` while it ran, the bar
    is −1. For `face_match` and `voice_match` it is 0, and a failed `replay` is always a finding.
    """

    title: str
    text: str
    finding: Finding
    label: str = Field(description="The finding, as a word for a reader.")


class ReportedChallenge(BaseModel):
    """One challenge, and how it was answered."""

    at: Timestamp
    kind: ChallengeKind = "digits"
    digits: str = Field(description="Empty for movements.")
    movements: list[Movement] = []
    status: ChallengeStatus
    message: str = Field(description="The status in words.")


class CallDescription(BaseModel):
    meaning: str = Field(description="The verdict in plain words.")
    liveness_meaning: str = Field(description="How the caller was known to be live.")
    next_step_meaning: str | None = Field(description="The next step in plain words.")
    explanations: dict[str, Explanation] = Field(description="By the name of each check.")
    timeline: Timeline
    challenges: list[ReportedChallenge]


def describe_call(
    result: Result, bodies: Sequence[Body], liveness: str | None, checks_off: Collection[str]
) -> CallDescription:
    """The report's fields that hold words. `liveness` is None if the session has no record."""
    events = _CALL_EVENTS.validate_python([body for body in bodies if body["type"] != "state"])
    tally = reduce(Tally.after, events, Tally(needs_challenge=liveness == "challenge"))
    steps = [event for event in events if not isinstance(event, Challenge)]
    challenges = {body["id"]: body for body in bodies if body["type"] == "challenge"}
    failed = {name for name in tally.findings if result.checks.get(name) == "fail"}
    return CallDescription(
        meaning=wording.MEANINGS[result.verdict],
        liveness_meaning=wording.LIVENESS[liveness],
        next_step_meaning=wording.NEXT_STEPS[result.next_step] if result.next_step else None,
        explanations={
            name: _explain(name, outcome, tally, name in checks_off)
            for name, outcome in result.checks.items()
        },
        timeline=timeline(steps, failed),
        challenges=[
            ReportedChallenge(**{**body, "message": _in_words(body)})
            for body in challenges.values()
        ],
    )


def _in_words(challenge: Body) -> str:
    return wording.CHALLENGES[challenge.get("kind", "digits")][challenge["status"]].past


def _explain(check: str, outcome: Outcome, tally: Tally, is_off: bool) -> Explanation:
    words = wording.CHECKS[check]
    finding: Finding = outcome
    last = tally.challenges.last
    unmet = tally.challenges.shortfall(tally.needs_challenge) if check == "challenge" else None
    if outcome == "not_run" and is_off:
        text = wording.TURNED_OFF
    elif unmet:
        text = wording.REASONS[unmet].past
        if outcome == "not_run" and last:
            finding = "unclear"
    elif outcome == "not_run":
        text = words.not_run
    elif outcome == "pass" and check == "challenge" and last and last.kind == "movements":
        text = wording.MOVEMENTS_PASSED
    elif outcome == "pass":
        has_leaned = tally.evidence.get(check, 0) < 0
        text = wording.OUTWEIGHED.format(title=words.title) if has_leaned else words.passed
    elif check in tally.findings:
        text = words.failed
    else:
        finding = "unclear"
        text = wording.LEANED.format(title=words.title)
    return Explanation(title=words.title, text=text, finding=finding, label=wording.LABELS[finding])
