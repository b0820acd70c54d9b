"""A session's events as the API sends them, and the part of them that a caller may see."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, RootModel, WithJsonSchema

from server.tables import State
from streaming.events import (
    MOVEMENTS_TO_MAKE,
    Challenge,
    ChallengeKind,
    ChallengeStatus,
    Hint,
    Movement,
    Score,
    Span,
    Verdict,
)
from streaming.hints import HintCode
from streaming.wording import CHALLENGES_TO_CALLER

Timestamp = Annotated[str, WithJsonSchema({"type": "string", "format": "date-time"})]


def absent_from_old_records(*names: str) -> ConfigDict:
    """A model's settings: every field is always sent, except these in what mien 0.1.0 stored."""

    def mark(schema: dict[str, Any]) -> None:
        absent = {*names, "faces"}  # which only a meeting has
        schema["required"] = [name for name in schema["properties"] if name not in absent]
        for name in names:
            field = schema["properties"][name]
            note = "Absent if mien 0.1.0 stored this."
            field["description"] = f"{field['description'].removesuffix('.')}. {note}"

    return ConfigDict(json_schema_extra=mark)


class _Stored(BaseModel):
    seq: int = Field(description="Its number in the session, from 1.")
    at: Timestamp = Field(description="When the server stored it.")


class CallersStateEvent(_Stored):
    """The session has entered a state."""

    type: Literal["state"]
    state: State


class StateEvent(CallersStateEvent):
    """The session has entered a state. Any but `live` makes this its last event."""

    verdict: Verdict = Field(description="The rolling verdict, or in the last event the final one.")


class ScoreEvent(Score, _Stored):
    """A second of the call was scored, together with up to 7 s before it.

    `rolling` and `verdict` follow the call so far. `checks` and `evidence` describe only this
    window, so `fail` means no more than that a check counts against the caller now.
    """

    model_config = absent_from_old_records("awaits_challenge")


class HintEvent(Hint, _Stored):
    """A second of the call could not be scored."""

    model_config = absent_from_old_records("rejoined")


class ChallengeEvent(Challenge, _Stored):
    """Digits to say or movements to make. A second event with the same `id` gives the outcome."""

    model_config = absent_from_old_records("message", "kind", "movements")


class CallersHintEvent(_Stored):
    """A second of the call could not be scored."""

    type: Literal["hint"]
    window: Span
    code: HintCode
    message: str = Field(description="What the caller can do about it.")


class CallersChallengeEvent(_Stored):
    """A challenge to show to the caller, and then its outcome."""

    type: Literal["challenge"]
    id: str = Field(description="The same in both of its events.")
    status: ChallengeStatus = Field(description="A caller is told `misheard` for `lips_still`.")
    kind: ChallengeKind
    digits: str = Field(description="What the caller must say. Empty for movements.")
    movements: list[Movement] = Field(description=MOVEMENTS_TO_MAKE)
    seconds: int = Field(description="Seconds in which to answer.")
    attempt: int = Field(description="The number of this try, from 1.")
    message: str = Field(description="The status in words for the caller.")


class Event(RootModel[Any]):
    """An event as staff, agents and viewers get it."""

    root: StateEvent | ScoreEvent | HintEvent | ChallengeEvent = Field(discriminator="type")


class CallersEvent(RootModel[Any]):
    """An event as a caller gets it, unless the session has `show_score_to_caller`."""

    root: CallersStateEvent | CallersHintEvent | CallersChallengeEvent = Field(discriminator="type")


_CALLERS_FIELDS = {
    "state": [*CallersStateEvent.model_fields],
    "hint": [*CallersHintEvent.model_fields],
    "challenge": [*CallersChallengeEvent.model_fields],
}


def callers_copy(event: dict[str, Any]) -> dict[str, Any] | None:
    """What a caller who may not see scores gets of a stored event, if anything."""
    if event["type"] == "challenge":
        # `lips_still` would tell a forger what to mend.
        status = "misheard" if event["status"] == "lips_still" else event["status"]
        event = {"kind": "digits", "movements": [], **event, "status": status}
        event["message"] = CHALLENGES_TO_CALLER[event["kind"]][status]
    fields = _CALLERS_FIELDS.get(event["type"])
    return {name: event[name] for name in fields} if fields else None
