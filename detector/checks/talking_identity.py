"""Does the person's adapter help to denoise these expressions? It does if they made them."""

import math

import numpy as np

from detector.reference import Reference
from detector.runtime import Runner
from detector.talk import Talk, batch
from detector.units import WINDOW_FRAMES, Array

# On a scale from strangers (0) to the enrolment (1). Owners drift a long way down it from one day
# to the next, so the two are equally likely well below the middle. docs/accuracy.md has the data.
EVEN_ODDS_AT = 0.33
VOUCHING_SLOPE = 18.0
ACCUSING_SLOPE = 9.0  # a new camera or a weak link only ever pushes an owner down
MAX_LOG_ODDS = 5.0


def gain(runner: Runner, talk: Talk, adapter: Array) -> float:
    """About the percentage by which the adapter lowers the error: 100 × the log of the ratio."""
    errors = runner.run("scorer", **batch([talk]), adapter=adapter[None])[0][0]
    with_adapter, without = errors.sum(1)
    return float(100 * np.log(without / with_adapter))


def evidence(runner: Runner, talk: Talk, reference: Reference) -> float:
    above_strangers = gain(runner, talk, reference.adapter) - reference.stranger_gain
    position = above_strangers / (reference.owner_gain - reference.stranger_gain)
    reliability = math.sqrt(talk.speech.sum() / WINDOW_FRAMES)
    slope = VOUCHING_SLOPE if position > EVEN_ODDS_AT else ACCUSING_SLOPE
    log_odds = slope * reliability * (position - EVEN_ODDS_AT)
    return MAX_LOG_ODDS * math.tanh(log_odds / MAX_LOG_ODDS)
