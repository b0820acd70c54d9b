"""The one place where the checks' doubts become evidence, and evidence becomes a score.

Evidence is log-odds for the owner. A caller must answer each threat in turn, so the score is as
low as the worst answer: the right face shape rules out an impostor, and never a forgery.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from pydantic import BaseModel

from detector.checks.base import MAX_EVIDENCE, Doubts, Readings
from detector.checks.catalogue import CHECK_NAMES, VETO_CHECKS, WEIGHED_CHECKS
from detector.measures.probe import Probe
from detector.measures.shape_metric import ShapeMetric
from detector.units import Array

Outcome = Literal["pass", "fail", "not_run"]

FAILS_OUTRIGHT = -2.0  # no other check outweighs this
FAILS_A_FIRST_CONTACT = -1.0  # where there is no other check to outweigh it
CEILING_AFTER_A_FAIL = -1.2  # low enough to put a call in doubt, yet short of an accusation
HELD_BACK = -0.2  # not authentic, yet no cause for doubt however long it lasts
CLEARLY_FAILS = -1.0
MAX_CORROBORATION = 1.0  # what a check that cannot accuse alone may add to the others' evidence
# The severity is low to spare owners, who seldom come this far. Beyond, a takeover must show soon.
PLAIN_FROM = -4.0
# Another camera changes a mouth too. The more real the face looks, the less an odd mouth counts.
EXCUSES_ANY_MOUTH = 2.0  # as evidence from `generated_face`
SHAPE_OVER_TALKING = 3.0
PLAINLY_WRONG_ANSWER = -1.7
WORST_ANSWER = -2.2  # a long call has many answers, so one alone must not accuse it
A_REAL_FACE = 4.0  # its usual evidence from `generated_face`


class Line(BaseModel, frozen=True):
    slopes: list[float]
    bias: float

    def at(self, values: Sequence[float]) -> float:
        return self.bias + sum(a * b for a, b in zip(self.slopes, values, strict=True))


class Threat(BaseModel, frozen=True):
    checks: tuple[str, ...]
    line: Line

    def log_odds(self, evidence: Mapping[str, float]) -> float:
        """Against this threat. A check that did not run adds nothing."""
        return self.line.at([evidence.get(name, 0.0) for name in self.checks])


class Weights(BaseModel, frozen=True):
    checks: dict[str, Line]  # from a check's doubts to its evidence
    threats: dict[str, Threat]
    severity: float = 1.0  # scales log-odds below zero, which sets the rate of false alarms
    first_contact_severity: float = 1.0  # the same, for `generated_face` with no enrolment

    def against_the_worst_threat(self, evidence: Mapping[str, float]) -> float:
        return min(threat.log_odds(evidence) for threat in self.threats.values())


@dataclass(frozen=True)
class Judgement:
    evidence: dict[str, float]
    log_odds: float
    is_first_contact: bool = False

    def with_veto(self, name: str, found: float | None) -> "Judgement":
        """Adds the evidence of a check that can fail a window and never rescue one."""
        if found is None:
            return self
        found = round(max(-MAX_EVIDENCE, min(found, MAX_EVIDENCE)), 3)
        ceiling = CEILING_AFTER_A_FAIL + found if found < 0 else math.inf
        if found < 0 and name in VETO_CHECKS and not VETO_CHECKS[name].accuses_alone:
            ceiling = _corroborated(self.log_odds, found)
        evidence = {**self.evidence, name: found}
        return replace(self, evidence=evidence, log_odds=min(self.log_odds, ceiling))


@dataclass(frozen=True)
class Calibration:
    weights: Weights
    mouth_probe: Array  # [3,384]: the direction in which forged mouths differ from real ones
    face_probe: Probe
    shape_metric: ShapeMetric | None = None  # without it, shapes are a plain distance apart

    def judge(self, readings: Readings, checks_off: frozenset[str] = frozenset()) -> Judgement:
        """Earlier answers may make up for a weak last one, but not for a plainly wrong one."""
        whole = self._judge(readings, checks_off)
        if readings.last_answer:
            last = self._judge(readings.last_answer, checks_off)
            if last.log_odds < min(whole.log_odds, PLAINLY_WRONG_ANSWER):
                log_odds = min(whole.log_odds, max(last.log_odds, WORST_ANSWER))
                return replace(last, evidence=whole.evidence | last.evidence, log_odds=log_odds)
        return whole

    def _judge(self, readings: Readings, checks_off: frozenset[str]) -> Judgement:
        lines = self.weights.checks
        evidence = {
            name: evidence_of(name, lines[name], found)
            for name, found in self.doubts(readings).items()
            if name in lines
        }
        if {"mouth_texture", "generated_face"} <= evidence.keys():
            excused = min(0.0, evidence["generated_face"] - EXCUSES_ANY_MOUTH)
            evidence["mouth_texture"] = max(evidence["mouth_texture"], round(excused, 3))
        if readings.is_first_contact:
            log_odds = _screen(evidence, self.weights)
        elif "generated_face" in checks_off:  # the operator takes every face for real
            usual = A_REAL_FACE * readings.reliability
            log_odds = fuse({**evidence, "generated_face": usual}, self.weights)
        else:
            log_odds = fuse(evidence, self.weights)
        if readings.is_jerky:  # a real face can then look plainly generated
            log_odds = max(log_odds, CEILING_AFTER_A_FAIL)
        judgement = Judgement(evidence, readings.clarity * log_odds, readings.is_first_contact)
        for name, check in VETO_CHECKS.items():
            if (reading := check.reading(readings)) is not None:
                judgement = judgement.with_veto(name, check.veto(reading, readings))
        return judgement

    def doubts(self, readings: Readings) -> dict[str, Doubts]:
        """Of each weighed check that could run. One whose network gave NaN could not."""
        return {
            name: found
            for name, check in WEIGHED_CHECKS.items()
            if (reading := check.reading(readings)) is not None
            and (found := check.doubts(reading, readings, self))
            and not math.isnan(sum(found.values))
        }


def evidence_of(name: str, line: Line, found: Doubts) -> float:
    log_odds = found.reliability * line.at(found.values)
    bounded = MAX_EVIDENCE * math.tanh(log_odds / MAX_EVIDENCE)
    return round(max(bounded, WEIGHED_CHECKS[name].min_evidence), 3)


def fuse(evidence: Mapping[str, float], weights: Weights) -> float:
    """Log-odds that the window shows the enrolled person, and is not forged."""
    usable = dict(evidence)
    if evidence.get("lip_sync", 0.0) < FAILS_OUTRIGHT:
        # A bad link can put the sound far out of step, and the diffusion model relies on it.
        usable["lip_sync"] = 0.0
        usable["talking_identity"] = max(0.0, evidence.get("talking_identity", 0.0))
    everything, enough = (_severely(x, weights) for x in (usable, _enough_to_accuse(usable)))
    total = max(everything, min(enough, CEILING_AFTER_A_FAIL))
    has_run = {"talking_identity", "generated_face"} <= evidence.keys()
    if not has_run or min(evidence.values()) < FAILS_OUTRIGHT:
        return min(total, CEILING_AFTER_A_FAIL)
    strict = [x for name, x in evidence.items() if not WEIGHED_CHECKS[name].can_be_outweighed]
    if (worst := min(strict)) < 0:
        return min(total, max(worst, CEILING_AFTER_A_FAIL))
    return total


def _severely(evidence: Mapping[str, float], weights: Weights) -> float:
    total = weights.against_the_worst_threat(evidence)
    return total if total >= 0 else weights.severity * total + min(0.0, total - PLAIN_FROM)


def _enough_to_accuse(evidence: Mapping[str, float]) -> dict[str, float]:
    """Less what has an innocent cause, and so may only cast doubt."""
    kept = dict(evidence)
    if evidence.get("generated_face", 0.0) > 0:  # then another camera makes the mouth odd
        kept["mouth_texture"] = 0.0
    # Years, a lens or a laugh change a shape. It counts as far as the way of talking bears it out.
    borne_out = SHAPE_OVER_TALKING * min(0.0, evidence.get("talking_identity", 0.0))
    kept["face_shape"] = max(evidence.get("face_shape", 0.0), borne_out)
    return kept


def _corroborated(log_odds: float, found: float) -> float:
    """The most that a window may score once it has failed a check that cannot accuse alone."""
    if log_odds >= CEILING_AFTER_A_FAIL:  # which a poor link alone can reach
        return HELD_BACK
    # A narrow fail adds nothing, as one poor microphone can cause it and the other doubts too.
    return log_odds - max(0.0, min(CLEARLY_FAILS - found, MAX_CORROBORATION))


def _screen(evidence: Mapping[str, float], weights: Weights) -> float:
    """The log-odds of a first contact: even at best, as nobody knows who it should be."""
    generated = weights.first_contact_severity * evidence.get("generated_face", 0.0)
    is_out_of_step = evidence.get("lip_sync", 0.0) < FAILS_A_FIRST_CONTACT
    return min(generated, CEILING_AFTER_A_FAIL if is_out_of_step else 0.0)


def outcomes(
    evidence: Mapping[str, float], log_odds: float, is_first_contact: bool = False
) -> dict[str, Outcome]:
    """A check that leans slightly against the caller fails unless the others outweigh it."""
    bar = 0.0 if log_odds < 0 else FAILS_OUTRIGHT
    if is_first_contact:
        bar = FAILS_A_FIRST_CONTACT
    found: dict[str, Outcome] = dict.fromkeys(CHECK_NAMES, "not_run")
    for name, value in evidence.items():
        can_be_outweighed = name in WEIGHED_CHECKS and WEIGHED_CHECKS[name].can_be_outweighed
        found[name] = "pass" if value >= (bar if can_be_outweighed else 0) else "fail"
    return found


def probability(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds))


def log_odds_of(probability: float) -> float:
    return math.log(probability / (1 - probability))
