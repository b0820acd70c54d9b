"""The one place where the checks' evidence becomes a score."""

import math
from collections.abc import Mapping
from typing import Literal

Outcome = Literal["pass", "fail", "not_run"]

VOUCHING = ("talking_identity",)
ACCUSING = ("face_shape",)  # passing these proves nothing, as a forgery copies them
CHECK_NAMES = (*VOUCHING, *ACCUSING)
RESERVED_NAMES = ("mouth_texture", "lip_sync", "face_match", "challenge", "replay")  # not built

CEILING_AFTER_A_FAIL = -0.5  # under even odds, yet short of an accusation


def fuse(evidence: Mapping[str, float]) -> float:
    """Log-odds that the window is authentic. A check that did not run adds nothing."""
    support = sum(evidence[name] for name in VOUCHING if name in evidence)
    doubts = [evidence[name] for name in ACCUSING if name in evidence]
    total = support + sum(math.log(probability(doubt)) for doubt in doubts)
    # No amount of support makes a window surer than its weakest accusing check allows.
    return min([total, *(max(doubt, CEILING_AFTER_A_FAIL) for doubt in doubts)])


def outcomes(evidence: Mapping[str, float]) -> dict[str, Outcome]:
    return {
        name: "not_run" if name not in evidence else "pass" if evidence[name] >= 0 else "fail"
        for name in CHECK_NAMES
    }


def probability(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds))
