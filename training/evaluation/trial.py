"""One clip tried against one profile."""

from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Literal

from detector.calibration.fusion import Judgement
from detector.checks.base import Readings
from detector.checks.generated_face import GeneratedFace
from detector.checks.talking_identity import Talking, TalkingIdentity
from detector.units import Array
from streaming.events import Score, Step
from streaming.pipeline import RECORDING
from streaming.verdict.tally import Result, Tally
from training.evaluation.corpus import Person, family_of, is_other_day, method_of

Label = Literal["genuine", "impostor", "fake", "dubbed", "takeover"]

AS_ASKED = ""
JOINED = "short clips joined"
RANDOM_COPY = "a random camera and link"
RANDOM_ROOM = "a random room and webcam"
SWAPPED = "enrolment and trial swapped"
SHORT_ANSWERS = "short answers"
ECHO = "short answers with an echo"
LAST_ANSWER = "only the last answer"
INTERRUPTION = "7 s in the middle"
LONG_CALL = "ten minutes of short answers"


@dataclass(frozen=True)
class Trial:
    person: Person  # whose profile is tried
    speaker: Person  # whose folder the clip is from
    file: str
    label: Label
    method: str = ""
    condition: str = AS_ASKED  # or one of the names above, or a poor or everyday condition
    steps: list[Step] = field(default_factory=list)
    readings: list[Readings] = field(default_factory=list)  # one for each score among the steps
    baseline: float | None = None
    baseline_of_start: float | None = None
    is_first_contact: bool = False  # tried against no profile
    enrolled_from: str = ""  # if the roles are swapped, the first genuine clip of the profile

    @classmethod
    def of(cls, person: Person, video: Path) -> "Trial":
        """One of the person's own videos, real or fake, against their profile."""
        file = video.relative_to(person.corpus).as_posix()
        if video in person.fakes:
            return cls(person, person, file, "fake", method_of(video))
        return cls(person, person, file, "genuine")

    @property
    def is_other_day(self) -> bool:
        return is_other_day(self.enrolled_from or self.file)

    @property
    def family(self) -> str | None:
        return family_of(self.method) if self.method else None

    @cached_property
    def tallies(self) -> list[Tally]:
        """Before the first step, and after each."""
        return list(accumulate(self.steps, Tally.after, initial=Tally()))

    @cached_property
    def result(self) -> Result:
        return self.tallies[-1].result(RECORDING.min_speech)

    @property
    def has_enough_speech(self) -> bool:
        """For a call to end genuine."""
        return not self.result.speech_needed

    @cached_property
    def cues(self) -> Array:
        """Of the window with the most speech."""
        fullest = max(self.readings, key=lambda found: found.speech_seconds)
        seen: Array = fullest.by_check[GeneratedFace.name].seen
        return seen

    @property
    def talking(self) -> list[Talking]:
        """The readings of `talking_identity`, if it ran."""
        return [found for window in self.readings if (found := TalkingIdentity().reading(window))]

    def windows(self) -> Iterator[tuple[Score, Readings]]:
        scores = (step for step in self.steps if isinstance(step, Score))
        return zip(scores, self.readings, strict=True)

    def shares(self) -> list[float]:
        """Of the speech, that each window added."""
        added = [score.new_speech for score, _ in self.windows()]
        return [seconds / sum(added) for seconds in added]

    def judged_by(self, judge: Callable[[Readings], Judgement]) -> "Trial":
        """As it would have gone under another calibration."""
        scores = (Score.of(judge(found), s.window, s.new_speech) for s, found in self.windows())
        return replace(self, steps=[next(scores) if s.type == "score" else s for s in self.steps])

    def without(self, checks: Container[str]) -> "Trial":
        """With no readings of these checks. Its scores stay until it is judged again."""

        def kept(found: Readings) -> Readings:
            by_check = {name: x for name, x in found.by_check.items() if name not in checks}
            last = found.last_answer and kept(found.last_answer)
            return replace(found, by_check=by_check, last_answer=last)

        return replace(self, readings=[kept(found) for found in self.readings])

    def start(self, seconds: int) -> "Trial":
        """As it would have gone had the clip ended there."""
        steps = self.steps[:seconds]
        readings = self.readings[: sum(step.type == "score" for step in steps)]
        return replace(self, steps=steps, readings=readings, baseline=self.baseline_of_start)
