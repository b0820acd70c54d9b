"""The people of pre-training: the real ones, and invented ones derived from them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from detector.measures.talk import Talk
from detector.networks.fitting import CropSampler
from detector.units import EXPRESSION_VALUES, Array

MAX_ROLES_PER_PERSON = 8
ENOUGH_ROLES = 1000
MIXING = 0.7


def roles_per_person(people: int) -> int:
    return max(1, min(MAX_ROLES_PER_PERSON, ENOUGH_ROLES // people))


class Identities:
    """A few dozen people are too few to learn what an adapter can say about a stranger.

    So each also plays roles whose expression values are mixed in a fixed, random way.
    """

    def __init__(self, people: Iterable[Sequence[Talk]], roles_each: int, seed: int) -> None:
        self._samplers = [CropSampler(talks) for talks in people]
        self._roles_each, self._seed = roles_each, seed
        # Between a vote for each person and a vote for each second.
        weights = np.sqrt([sampler.speech_frames for sampler in self._samplers]).repeat(roles_each)
        self._shares = weights / weights.sum()

    def __len__(self) -> int:
        return len(self._shares)

    def draw(
        self, count: int, frames: int, random: np.random.Generator
    ) -> tuple[Array, list[Talk]]:
        """The roles' numbers, and a crop of each."""
        roles = random.choice(len(self), count, p=self._shares)
        return roles, [self._perform(role, frames, random) for role in roles]

    def _perform(self, role: int, frames: int, random: np.random.Generator) -> Talk:
        person, invention = divmod(role, self._roles_each)
        crop = self._samplers[person].draw(frames, random)
        if not invention:
            return crop
        shape = EXPRESSION_VALUES, EXPRESSION_VALUES
        change = np.random.default_rng([self._seed, role]).standard_normal(shape, np.float32)
        mixed = crop.expression + crop.expression @ change * (MIXING / EXPRESSION_VALUES**0.5)
        return replace(crop, expression=mixed)
