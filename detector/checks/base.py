"""The interface of a check, and what a check is given.

A check works in up to four stages. Its extractors measure the raw media. `enrol` sums up a
person's footage. `read` measures a window against that. `doubts` or `veto` judges the reading,
which is a stage of its own so that an evaluation can try other calibrations on the same readings.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Generic, Literal, NamedTuple, Protocol, TypeVar

from detector.features import Extractor, Features
from detector.measures.probe import Probe
from detector.measures.shape_metric import ShapeMetric
from detector.measures.traits import Talk, Traits, describe
from detector.reference import Enrolled, Reference
from detector.runtime import Runner
from detector.units import Array
from detector.weights.checkpoint import FrontEnd

ThreatName = Literal["impostor", "new_mouth", "animated_photo", "driven_face"]
Reading = TypeVar("Reading")

HALF_RELIABLE_SECONDS = 2.0  # of speech
MAX_EVIDENCE = 8.0  # evidence is log-odds for the owner, and this bounds it on both sides

NEEDS_ENROLMENT = "It needs an enrolment, and speech with the face in view."
NEEDS_SPEECH = "It needs speech with the face in view."


class Wording(NamedTuple):
    """What pages and reports say of a check."""

    title: str
    passed: str
    failed: str
    not_run: str


@dataclass(frozen=True)
class Window:
    """A stretch of features that holds speech: a call's last seconds, or part of an enrolment."""

    features: Features
    speech: Array  # marks the frames in which the person speaks
    front_end: FrontEnd
    runner: Runner
    portrait: Array | None = None  # the embedding of a first contact's ID portrait

    @cached_property
    def traits(self) -> Traits:
        return describe(self.features, self.speech, self.front_end)


@dataclass(frozen=True)
class Footage:
    """A person's enrolment videos, as features."""

    clips: Sequence[Features]
    whole: Sequence[Window]  # each clip that holds speech
    windows: Sequence[Window]  # the same speech, in stretches as long as a call's
    fit_adapters: Callable[[Sequence[Sequence[Talk]]], Array]  # one for each list of talks
    is_quick: bool  # it is fitted only to try other footage against it

    @property
    def weights(self) -> list[float]:
        """The seconds of speech in each of the `windows`."""
        return [window.traits.speech_seconds for window in self.windows]


@dataclass(frozen=True)
class Readings:
    """What one window showed, before any calibration."""

    by_check: Mapping[str, Any]  # the reading of each check that could run
    speech_seconds: float
    detail: float  # from 0 to 1: the share of the mouth crop's pixels across that the camera gave
    clarity: float
    is_first_contact: bool
    is_jerky: bool = False  # the camera is so slow that motion is blurred or missed
    last_answer: "Readings | None" = None  # alone, if the window holds earlier answers too

    @property
    def reliability(self) -> float:
        """It levels off, as no amount of speech averages out the light or the mood of the day."""
        return self.speech_seconds / (self.speech_seconds + HALF_RELIABLE_SECONDS)


class Doubts(NamedTuple):
    """What a weighed check found. The calibration turns it into evidence."""

    values: list[float]  # each is higher the less it is like the owner
    reliability: float  # from 0 to 1: it scales the evidence, for the caller or against


class Probes(Protocol):
    """The calibration's maps from many values to one."""

    @property
    def mouth_probe(self) -> Array: ...
    @property
    def face_probe(self) -> Probe: ...
    @property
    def shape_metric(self) -> ShapeMetric | None: ...


class Check(Generic[Reading]):
    """One question about a caller. It holds no state, so all calls share one instance."""

    name: ClassVar[str]
    wording: ClassVar[Wording]
    version: ClassVar[int] = 1  # raise it when what `enrol` gives changes its meaning
    extractors: ClassVar[tuple[type[Extractor], ...]] = ()

    def enrol(self, footage: Footage) -> Enrolled | None:
        """What a profile stores for this check, or None if there is nothing."""
        return None

    def read(self, window: Window, enrolled: Enrolled | None) -> Reading | None:
        """None if the check cannot run.

        `enrolled` is None on a first contact, and if the profile lacks this version of the check.
        """
        return None

    @property
    def key(self) -> str:
        return f"{self.name}.v{self.version}"

    def enrolled(self, reference: Reference | None) -> Enrolled | None:
        return reference.by_check.get(self.key) if reference else None

    def reading(self, readings: Readings) -> Reading | None:
        return readings.by_check.get(self.name)


class WeighedCheck(Check[Reading]):
    """Gives evidence for the caller or against. It runs once a calibration is fitted with it."""

    threats: ClassVar[tuple[ThreatName, ...]]  # those that it helps to rule out
    # The trials that its calibration learns to tell from a real caller.
    opponents: ClassVar[tuple[Literal["impostor", "fake", "dubbed"], ...]]
    min_evidence: ClassVar[float] = -MAX_EVIDENCE
    can_be_outweighed: ClassVar[bool] = True  # when it leans slightly against the caller
    reads_whole_window: ClassVar[bool] = True  # and not only its newest speech

    def doubts(self, reading: Reading, readings: Readings, probes: Probes) -> Doubts | None:
        raise NotImplementedError


class VetoCheck(Check[Reading]):
    """Can fail a window, and gives no evidence for one. It needs no calibration."""

    accuses_alone: ClassVar[bool] = True  # or else only when other checks are against the caller

    def veto(self, reading: Reading, readings: Readings) -> float | None:
        """Evidence, which fails the window if it is below zero. None if it cannot tell."""
        raise NotImplementedError
