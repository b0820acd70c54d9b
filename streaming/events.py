"""What each second of a call or a file yields: a score, or a hint."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, computed_field

from detector.calibration.fusion import Judgement, Outcome, outcomes, probability
from streaming.hints import HintCode
from streaming.wording import CHALLENGES, HINTS

Verdict = Literal["genuine", "suspect", "inconclusive"]


class Span(BaseModel):
    """In seconds since the first media."""

    start: float
    end: float


class Point(BaseModel, extra="forbid"):
    """A place in a meeting's picture, at the face to check."""

    x: float = Field(ge=0, le=1, description="From the left, as a share of the width.")
    y: float = Field(ge=0, le=1, description="From the top, as a share of the height.")
    aspect: float | None = Field(
        default=None,
        gt=0,
        le=100,
        description="Width over height. With it, the point is only for a picture of that shape.",
    )


class Box(BaseModel):
    """A face's top left corner and size, as shares of the picture's width and height."""

    x: float
    y: float
    width: float
    height: float


ChosenBy = Literal["profile", "agent"]


class MeetingFaces(BaseModel):
    """Where the faces are in a meeting's newest picture."""

    width: int = Field(description="Of that picture, in pixels")
    height: int
    followed: Box | None = Field(description="The face that is checked, if it is in the picture")
    chosen_by: ChosenBy | None = Field(
        description="It matched the profile or portrait, or an agent chose it. Null until then"
    )
    others: list[Box] = Field(description="Sent live and never stored, so empty when read back")


OnlyInMeetings = Annotated[
    MeetingFaces | None, Field(description="Only in a meeting", exclude_if=lambda x: x is None)
]


class Score(BaseModel):
    type: Literal["score"] = "score"
    window: Span
    score: float = Field(description="This window's, from 0 to 1; higher is more authentic")
    rolling: float = Field(default=0.5, description="The recent scores, averaged")
    verdict: Verdict = "inconclusive"
    checks: dict[str, Outcome]
    evidence: dict[str, float] = Field(description="Log-odds for the owner, of each check that ran")
    new_speech: float = Field(description="Seconds of speech that no earlier score covered")
    first_contact: bool = Field(default=False, description="There is no enrolment to compare with")
    awaits_challenge: bool = Field(
        default=False, description="The caller matches, and only a challenge is missing"
    )
    faces: OnlyInMeetings = None

    @classmethod
    def of(cls, judgement: Judgement, window: Span, new_speech: float) -> "Score":
        return cls(
            window=window,
            score=probability(judgement.log_odds),
            checks=outcomes(judgement.evidence, judgement.log_odds, judgement.is_first_contact),
            evidence=judgement.evidence,
            new_speech=new_speech,
            first_contact=judgement.is_first_contact,
        )

    def failed_checks(self) -> tuple[str, ...]:
        """Of those that read this window."""
        return tuple(name for name in self.evidence if self.checks[name] == "fail")


class Hint(BaseModel):
    type: Literal["hint"] = "hint"
    window: Span
    code: HintCode
    message: str
    verdict: Verdict = "inconclusive"
    owner_in_view: bool = Field(default=False, description="Listening, with the same face in view")
    rejoined: bool = Field(default=False, description="This is the gap before a new connection")
    faces: OnlyInMeetings = None

    @classmethod
    def of(cls, code: HintCode, window: Span, owner_in_view: bool = False) -> "Hint":
        return cls(window=window, code=code, message=HINTS[code].live, owner_in_view=owner_in_view)


ChallengeStatus = Literal[
    "pending", "passed", "misheard", "unanswered", "lips_still", "interrupted"
]


ChallengeKind = Literal["digits", "movements"]
Movement = Literal["left", "right", "up", "down", "closer"]
MOVEMENTS_TO_MAKE = (
    "For the caller to make in this order, facing the camera before and after each. Left is their "
    "own left. Empty for digits"
)


class Challenge(BaseModel):
    """Comes twice: when it is shown, and with how it was answered."""

    type: Literal["challenge"] = "challenge"
    id: str
    status: ChallengeStatus = "pending"
    kind: ChallengeKind = Field(default="digits", description="What the caller is to do")
    digits: str = Field(description="For the caller to say. Empty for movements")
    movements: list[Movement] = Field(default=[], description=MOVEMENTS_TO_MAKE)
    seconds: int = Field(description="In which to answer")
    attempt: int = Field(description="Counted from 1")

    @computed_field  # type: ignore[prop-decorator]
    @property
    def message(self) -> str:
        """The status in words for the agent."""
        return CHALLENGES[self.kind][self.status].live


Step = Annotated[Score | Hint, Field(discriminator="type")]
CallEvent = Annotated[Score | Hint | Challenge, Field(discriminator="type")]


Concern = Literal["failed", "unseen", "fine"]


def concern_of(step: Step) -> Concern:
    """Why a reviewer should look at this second: a check failed, or the caller was not seen."""
    if isinstance(step, Score):
        return "failed" if step.failed_checks() else "fine"
    return "fine" if step.owner_in_view or step.code == HintCode.LISTENING else "unseen"


def for_keeping(step: Step) -> Step:
    """Without the other people of a meeting, who have not agreed to be measured."""
    if not step.faces:
        return step
    return step.model_copy(update={"faces": step.faces.model_copy(update={"others": []})})
