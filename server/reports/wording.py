"""The part of a report that tells in words what was observed in the call."""

from collections.abc import Collection, Sequence
from functools import reduce
from typing import Any

from pydantic import TypeAdapter

from detector.checks.fusion import Outcome
from server.reports.timeline import timeline
from server.sessions.journal import Body
from streaming import wording
from streaming.events import CallEvent, Challenge
from streaming.verdict.tally import Result, Tally

_CALL_EVENTS: TypeAdapter[list[CallEvent]] = TypeAdapter(list[CallEvent])


def describe_call(
    result: Result, bodies: Sequence[Body], liveness: str | None, checks_off: Collection[str]
) -> dict[str, Any]:
    """The report's fields that hold words. `liveness` is None if the session has no record."""
    events = _CALL_EVENTS.validate_python([body for body in bodies if body["type"] != "state"])
    tally = reduce(Tally.after, events, Tally(needs_challenge=liveness == "challenge"))
    steps = [event for event in events if not isinstance(event, Challenge)]
    challenges = {body["id"]: body for body in bodies if body["type"] == "challenge"}
    failed = {name for name in tally.findings if result.checks.get(name) == "fail"}
    return {
        "meaning": wording.MEANINGS[result.verdict],
        "liveness_meaning": wording.LIVENESS[liveness],
        "next_step_meaning": wording.NEXT_STEPS[result.next_step] if result.next_step else None,
        "explanations": {
            name: _explain(name, outcome, tally, name in checks_off)
            for name, outcome in result.checks.items()
        },
        "timeline": timeline(steps, failed),
        "challenges": [
            {
                **{key: challenge[key] for key in ("at", "digits", "status")},
                "message": wording.CHALLENGES[challenge["status"]].past,
            }
            for challenge in challenges.values()
        ],
    }


def _explain(check: str, outcome: Outcome, tally: Tally, is_off: bool) -> dict[str, str]:
    words = wording.CHECKS[check]
    finding: str = outcome
    unmet = tally.challenges.shortfall(tally.needs_challenge) if check == "challenge" else None
    if outcome == "not_run" and is_off:
        text = wording.TURNED_OFF
    elif unmet:
        text = wording.REASONS[unmet].past
        if outcome == "not_run" and tally.challenges.last:
            finding = "unclear"
    elif outcome == "not_run":
        text = words.not_run
    elif outcome == "pass":
        has_leaned = tally.evidence.get(check, 0) < 0
        text = wording.OUTWEIGHED.format(title=words.title) if has_leaned else words.passed
    elif check in tally.findings:
        text = words.failed
    else:
        finding = "unclear"
        text = wording.LEANED.format(title=words.title)
    return {
        "title": words.title,
        "text": text,
        "finding": finding,
        "label": wording.LABELS[finding],
    }
