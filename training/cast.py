"""The people of pre-training: the real ones, and invented ones derived from them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from detector.checkpoint import FrontEnd
from detector.crops import CropSampler
from detector.talk import Talk, describe
from detector.units import EXPRESSION_VALUES, Array
from training.cache import CachedClip

INVENTED_PER_PERSON = 7
MIXING = 0.7


@dataclass(frozen=True)
class Role:
    sampler: CropSampler
    mixing: Array  # [53,53]: this role's way of coupling the expression values


class Cast:
    """A few dozen people are too few to learn what an adapter can say about a stranger.

    So each also plays roles whose expression values are mixed in a fixed, random way.
    """

    def __init__(
        self, clips: Iterable[CachedClip], front_end: FrontEnd, random: np.random.Generator
    ) -> None:
        self._random = random
        self._roles: list[Role] = []
        same = np.eye(EXPRESSION_VALUES, dtype=np.float32)
        for _, own in groupby(clips, key=lambda clip: clip.person):
            sampler = CropSampler([describe(c.features, c.speech, front_end)[0] for c in own])
            self._roles.append(Role(sampler, same))
            for _ in range(INVENTED_PER_PERSON):
                change = random.normal(0, MIXING / EXPRESSION_VALUES**0.5, same.shape)
                self._roles.append(Role(sampler, same + change.astype(np.float32)))
        # Between a vote for each person and a vote for each second.
        weights = np.sqrt([role.sampler.speech_frames for role in self._roles])
        self._shares = weights / weights.sum()

    def __len__(self) -> int:
        return len(self._roles)

    def draw(self, count: int, frames: int) -> tuple[Array, list[Talk]]:
        """The roles' numbers, and a crop of each."""
        numbers = self._random.choice(len(self), count, p=self._shares)
        return numbers, [self._perform(self._roles[number], frames) for number in numbers]

    def _perform(self, role: Role, frames: int) -> Talk:
        crop = role.sampler.draw(frames, self._random)
        return replace(crop, expression=crop.expression @ role.mixing)
