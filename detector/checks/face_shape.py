"""Has this face the enrolled one's proportions? A forgery's has too, so it can only accuse."""

import numpy as np

from detector.units import Array

# Two strangers are about 1 apart, and one person on two days about 0.3. See docs/accuracy.md.
EVEN_ODDS_AT = 0.7
LOG_ODDS_SLOPE = 14.0
MIN_LOG_ODDS = -6.0


def evidence(shape: Array, enrolled: Array) -> float:
    distance = float(np.linalg.norm(shape - enrolled))
    return max(MIN_LOG_ODDS, LOG_ODDS_SLOPE * (EVEN_ODDS_AT - distance))
