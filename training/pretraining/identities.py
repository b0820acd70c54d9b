"""The people of pre-training: the real ones, and invented ones derived from them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from detector.measures.traits import Talk
from detector.networks.adapter import CropSampler
from detector.units import EXPRESSION_VALUES, Array

MAX_PER_PERSON = 8
ENOUGH_IDENTITIES = 1000
MIXING = 0.7


def identities_per_person(people: int) -> int:
    return max(1, min(MAX_PER_PERSON, ENOUGH_IDENTITIES // people))


class Identities:
    """A few dozen people are too few to learn what an adapter can say about a stranger.

    So each also gives invented ones, whose expression values are mixed in a fixed, random way.
    """

    def __init__(self, people: Iterable[Sequence[Talk]], per_person: int, seed: int) -> None:
        self._samplers = [CropSampler(talks) for talks in people]
        self._per_person = per_person
        self._seed = seed
        # Between a vote for each person and a vote for each second.
        weights = np.sqrt([sampler.speech_frames for sampler in self._samplers]).repeat(per_person)
        self._shares = weights / weights.sum()

    def __len__(self) -> int:
        return len(self._shares)

    def draw(
        self, count: int, frames: int, random: np.random.Generator
    ) -> tuple[Array, list[Talk]]:
        """The identities' numbers, and a crop of each."""
        numbers = random.choice(len(self), count, p=self._shares)
        return numbers, [self._crop(number, frames, random) for number in numbers]

    def _crop(self, number: int, frames: int, random: np.random.Generator) -> Talk:
        person, variant = divmod(number, self._per_person)
        crop = self._samplers[person].draw(frames, random)
        if not variant:
            return crop
        shape = EXPRESSION_VALUES, EXPRESSION_VALUES
        change = np.random.default_rng([self._seed, number]).standard_normal(shape, np.float32)
        mixed = crop.expression + crop.expression @ change * (MIXING / EXPRESSION_VALUES**0.5)
        return replace(crop, expression=mixed)
