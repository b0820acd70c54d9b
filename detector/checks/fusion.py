"""The one place where the checks' doubts become evidence, and evidence becomes a score.

Evidence is log-odds for the owner. A caller must answer each threat in turn, so the score is as
low as the worst answer: the right face shape rules out an impostor, and never a forgery.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from pydantic import BaseModel

from detector.checks import (
    face_match,
    face_shape,
    generated_face,
    lip_sync,
    mouth_texture,
    talking_identity,
)
from detector.checks.generated_face import Probe
from detector.checks.readings import Doubts, Readings
from detector.units import Array

Outcome = Literal["pass", "fail", "not_run"]

WEIGHED_CHECKS = ("talking_identity", "face_shape", "mouth_texture", "lip_sync", "generated_face")
VETO_CHECKS = ("face_match", "challenge", "replay")  # these can fail a call, and add nothing
CHECK_NAMES = (*WEIGHED_CHECKS, *VETO_CHECKS)
# The checks that can answer each threat. A new mouth sits on the owner's own moving head.
THREATS = {
    "impostor": ("talking_identity", "face_shape"),
    "new_mouth": ("generated_face", "mouth_texture", "lip_sync"),
    "animated_photo": ("generated_face", "talking_identity", "mouth_texture"),
    "driven_face": ("generated_face", "talking_identity"),
}

MAX_EVIDENCE = 8.0
# A slow headset also puts the sound out of step, and another camera changes the mouth's texture.
# So either can stop a call, but hardly accuse it alone.
MIN_EVIDENCE = {"lip_sync": -2.5, "mouth_texture": -2.5}
FAILS_OUTRIGHT = -2.0  # no other check outweighs this
FAILS_A_FIRST_CONTACT = -1.0  # where there is no other check to outweigh it
CEILING_AFTER_A_FAIL = -1.2  # low enough to put a call in doubt, yet short of an accusation
# The severity is low to spare owners, who seldom come this far. Beyond, a takeover must show soon.
PLAIN_FROM = -4.0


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
        evidence = {**self.evidence, name: found}
        return replace(self, evidence=evidence, log_odds=min(self.log_odds, ceiling))


@dataclass(frozen=True)
class Calibration:
    weights: Weights
    mouth_probe: Array  # [3,384]: the direction in which forged mouths differ from real ones
    face_probe: Probe

    def judge(self, readings: Readings, checks_off: frozenset[str] = frozenset()) -> Judgement:
        lines = self.weights.checks
        evidence = {
            name: evidence_of(name, lines[name], found)
            for name, found in self.doubts(readings).items()
            if name not in checks_off
        }
        is_first_contact = readings.comparison is None
        if is_first_contact:
            log_odds, within = _screen(evidence, self.weights), face_match.PORTRAIT_WITHIN
        else:
            assumed = {}
            if "generated_face" in checks_off:  # the operator takes every face for a real one
                usual = Doubts([0.0], readings.reliability)
                assumed["generated_face"] = evidence_of(
                    "generated_face", lines["generated_face"], usual
                )
            log_odds, within = fuse(evidence | assumed, self.weights), face_match.ENROLMENT_WITHIN
        apart = None if "face_match" in checks_off else readings.face_distance
        return Judgement(evidence, readings.clarity * log_odds, is_first_contact).with_veto(
            "face_match", face_match.evidence(apart, within, readings.clarity)
        )

    def doubts(self, readings: Readings) -> dict[str, Doubts]:
        """Of each check that could run."""
        found: dict[str, Doubts | None] = {}
        if compared := readings.comparison:
            found["talking_identity"] = talking_identity.doubts(readings, compared)
            found["face_shape"] = face_shape.doubts(compared)
            found["mouth_texture"] = mouth_texture.doubts(readings, compared, self.mouth_probe)
        found["lip_sync"] = lip_sync.doubts(readings)
        found["generated_face"] = generated_face.doubts(readings, self.face_probe)
        return {name: own for name, own in found.items() if own}


def evidence_of(name: str, line: Line, found: Doubts) -> float:
    log_odds = found.reliability * line.at(found.values)
    bounded = MAX_EVIDENCE * math.tanh(log_odds / MAX_EVIDENCE)
    return round(max(bounded, MIN_EVIDENCE.get(name, -MAX_EVIDENCE)), 3)


def fuse(evidence: Mapping[str, float], weights: Weights) -> float:
    """Log-odds that the window shows the enrolled person, and is not forged."""
    usable = dict(evidence)
    if evidence.get("lip_sync", 0.0) < FAILS_OUTRIGHT:
        # A bad link can put the sound far out of step, and the diffusion model relies on it.
        usable["lip_sync"] = 0.0
        usable["talking_identity"] = max(0.0, evidence.get("talking_identity", 0.0))
    if (
        evidence.get("mouth_texture", 0.0) < FAILS_OUTRIGHT
        and evidence.get("generated_face", 0) > 0
    ):
        usable["mouth_texture"] = 0.0  # another camera is the likelier cause
    total = min(threat.log_odds(usable) for threat in weights.threats.values())
    if total < 0:
        total = weights.severity * total + min(0.0, total - PLAIN_FROM)
    has_run = {"talking_identity", "generated_face"} <= evidence.keys()
    if not has_run or min(evidence.values()) < FAILS_OUTRIGHT:
        return min(total, CEILING_AFTER_A_FAIL)
    if (generated := evidence["generated_face"]) < 0:
        return min(total, max(generated, CEILING_AFTER_A_FAIL))
    return total


def _screen(evidence: Mapping[str, float], weights: Weights) -> float:
    """The log-odds of a first contact: even at best, as nobody knows who it should be."""
    generated = weights.first_contact_severity * evidence.get("generated_face", 0.0)
    is_out_of_step = evidence.get("lip_sync", 0.0) < FAILS_A_FIRST_CONTACT
    return min(generated, CEILING_AFTER_A_FAIL if is_out_of_step else 0.0)


def outcomes(
    evidence: Mapping[str, float], log_odds: float, is_first_contact: bool = False
) -> dict[str, Outcome]:
    """A check that leans slightly against the caller fails unless the others outweigh it.

    Nothing outweighs `generated_face`.
    """
    bar = 0.0 if log_odds < 0 else FAILS_OUTRIGHT
    if is_first_contact:
        bar = FAILS_A_FIRST_CONTACT
    found: dict[str, Outcome] = dict.fromkeys(CHECK_NAMES, "not_run")
    for name, value in evidence.items():
        can_be_outweighed = name in WEIGHED_CHECKS and name != "generated_face"
        found[name] = "pass" if value >= (bar if can_be_outweighed else 0) else "fail"
    return found


def probability(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds))


def log_odds_of(probability: float) -> float:
    return math.log(probability / (1 - probability))
