"""Learns how the cues of generated faces differ from those of real ones."""

from collections import Counter
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from detector.measures.cues import GROUPS, mean_cues
from detector.measures.probe import REACH, UNSURE, FlowKernel, Probe, offsets
from detector.units import MOUTH_SHAPE, Array
from training.evaluation.trial import Trial


class Recipe(NamedTuple):
    ridge: float  # in variances
    pairing: float  # the weight of differences within one person, which no source can explain
    share: float  # of the reading


# Each group is fitted alone. Together, the many cues of the mouth would learn who is forged.
RECIPES = {
    "timing": Recipe(ridge=0.3, pairing=0, share=0.5),
    "mouth": Recipe(ridge=3, pairing=5, share=0.4),
}
FLOW_RIDGE = 0.05


def fit_probes(trials: Sequence[Trial], chosen: Array, examples: Array) -> tuple[Array, Probe]:
    """The probes of `mouth_texture` and `generated_face`, by ridge regression on first contacts.

    `examples` holds each trial's flow, and `chosen` marks the trials to learn from.
    """
    trials = list(compress(trials, chosen))
    is_fake = np.array([trial.label == "fake" for trial in trials])
    cues = np.array([trial.cues for trial in trials])
    weights = _weights(trials, is_fake)
    centre = mean_cues(cues[~is_fake], weights[~is_fake])
    reach = REACH * np.sqrt(weights @ np.square(np.nan_to_num(cues - centre)))
    cues = offsets(cues, centre, reach)
    people = np.unique([trial.speaker.name for trial in trials], return_inverse=True)[1]
    slopes = np.zeros_like(centre)
    for name, recipe in RECIPES.items():
        found = _regress(cues[:, GROUPS[name]], is_fake, weights, people, recipe)
        slopes[GROUPS[name]] = recipe.share * found
    mouth = slopes[GROUPS["mouth"]].reshape(MOUTH_SHAPE) / RECIPES["mouth"].share

    likeness = FlowKernel(examples[chosen]).likeness(examples[chosen])
    noise = np.diag(FLOW_RIDGE / (weights * len(weights)))
    of_examples = np.zeros(len(examples), np.float32)
    of_examples[chosen] = np.linalg.solve(likeness + noise, is_fake.astype(np.float32) - UNSURE)
    return mouth, Probe(centre, reach, slopes, examples, of_examples)


def _weights(trials: Sequence[Trial], is_fake: Array) -> Array:
    """Real and forged weigh the same. Many clips of one person or generator count for less each."""
    of_person = Counter((trial.speaker.name, trial.label) for trial in trials)
    of_method = Counter(trial.method for trial in trials)
    weights = np.array(
        [of_person[x.speaker.name, x.label] ** -0.5 * of_method[x.method] ** -0.3 for x in trials]
    )
    sides = np.where(is_fake, weights[is_fake].sum(), weights[~is_fake].sum())
    balanced: Array = (weights / sides / 2).astype(np.float32)
    return balanced


def _regress(cues: Array, is_fake: Array, weights: Array, people: Array, recipe: Recipe) -> Array:
    table = np.column_stack([cues, is_fake])
    table -= weights @ table
    spread = np.sqrt(weights @ np.square(table[:, :-1])) + 1e-6
    table[:, :-1] /= spread
    members = (people == np.arange(people.max() + 1)[:, None]) * weights
    # Rows less a share of their person's mean give the same moments as both terms would.
    own_mean = (members @ table / members.sum(1, keepdims=True))[people]
    rows = own_mean + (table - own_mean) * (1 + recipe.pairing) ** 0.5
    rows *= np.sqrt(weights)[:, None]
    moments = rows.T @ rows
    penalty = recipe.ridge * np.eye(len(spread), dtype=np.float32)
    slopes: Array = np.linalg.solve(moments[:-1, :-1] + penalty, moments[:-1, -1]) / spread
    return slopes
