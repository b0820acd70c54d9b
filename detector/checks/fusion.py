"""The one place where the checks' evidence becomes a score."""

import math
from collections.abc import Mapping
from typing import Literal

Outcome = Literal["pass", "fail", "not_run"]

VOUCHING = ("talking_identity",)
ACCUSING = ("face_shape",)  # passing these proves nothing, as a forgery copies them
CHECK_NAMES = (*VOUCHING, *ACCUSING)


def fuse(evidence: Mapping[str, float]) -> float:
    """Log-odds that the window is authentic. A check that did not run adds nothing."""
    support = sum(evidence[name] for name in VOUCHING if name in evidence)
    doubt = sum(math.log(probability(evidence[name])) for name in ACCUSING if name in evidence)
    return support + doubt


def outcomes(evidence: Mapping[str, float]) -> dict[str, Outcome]:
    return {
        name: "not_run" if name not in evidence else "pass" if evidence[name] >= 0 else "fail"
        for name in CHECK_NAMES
    }


def probability(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds))
