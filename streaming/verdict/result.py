"""What a call came to, why, and what to do about it."""

from typing import Literal

from pydantic import BaseModel, Field

from detector.calibration.fusion import Outcome
from streaming.events import Verdict
from streaming.hints import HintCode
from streaming.wording import REASONS, Form, reason_message

NextStep = Literal["retry", "re_enrol", "review"]
REASON_CODES = tuple(dict.fromkeys(map(str, (*REASONS, *HintCode))))

_FOR_REVIEW = (
    "replay",
    "other_person",
    "forgery",
    "generated",
    "doubted",
    "other_voice",
    "lips_still",
    "first_contact",
    "nobody_matches",
)
_NEXT_STEPS: dict[str, NextStep] = {  # any other reason calls for a retry
    **dict.fromkeys(_FOR_REVIEW, "review"),
    "weak_enrolment": "re_enrol",
}


class Reason(BaseModel):
    code: str
    message: str

    @classmethod
    def of(cls, code: str, form: Form) -> "Reason":
        """The reason with that code, which may be a hint's."""
        return cls(code=str(code), message=reason_message(code, form))

    @property
    def next_step(self) -> NextStep:
        return _NEXT_STEPS.get(self.code, "retry")


class Result(BaseModel):
    verdict: Verdict
    score: float | None = Field(description="From 0 to 1, if any speech was scored")
    checks: dict[str, Outcome]
    speech_seconds: float = Field(description="Of speech that was scored")
    speech_needed: float = Field(description="Seconds of scored speech that are still missing")
    reason: Reason | None = Field(description="Unless genuine")
    next_step: NextStep | None = Field(description="Once the call has ended, unless genuine")
