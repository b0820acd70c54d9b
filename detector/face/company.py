"""Remembers the faces that a camera shows, and which are people and which are still pictures."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from detector.face.regions import Region
from detector.face.stillness import Snapshot
from detector.units import Array

KEPT_SNAPSHOTS = 7  # one for each look, which is twice a second
FORGOTTEN_AFTER_LOOKS = 40
MAX_GROWTH = 1.6  # of one face from a look to the next
SEARCH_TOLERANCE = 2  # a search asks in every frame, and one error would end it
# A face's life rises when it has changed, and falls by one when it has not. It counts above zero.
LIFE_AT_FIRST = 1
LIFE_OF_A_CHANGE = 2
MIN_LIFE = -2  # so that one odd look does not wake a portrait
MAX_LIFE = 8


@dataclass(eq=False)
class Sighting:
    """One face, over the looks in which it was found."""

    region: Region
    snapshots: deque[Snapshot] = field(default_factory=lambda: deque(maxlen=KEPT_SNAPSHOTS))
    life: int = LIFE_AT_FIRST
    missed: int = 0  # looks since it was last found
    is_passed_over: bool = False  # it stood still while the tracked face moved

    @property
    def is_still(self) -> bool:
        return self.life <= 0

    @property
    def has_moved(self) -> bool:
        """A new face is not yet still, and has not yet moved."""
        return self.life > LIFE_AT_FIRST

    @property
    def is_surely_alive(self) -> bool:
        return self.life >= MAX_LIFE - 1

    def see(self, picture: Array, region: Region, others: Sequence[Region]) -> None:
        now = Snapshot(picture, region, others)
        if kept := self.snapshots:
            # Two earlier ones, as a hand may have been passing in either.
            has_changed = all(now.differs_from(kept[x], picture) for x in {0, len(kept) // 2})
            life = self.life + (LIFE_OF_A_CHANGE if has_changed else -1)
            self.life = min(max(life, MIN_LIFE), MAX_LIFE)
        kept.append(now)
        self.region = region
        self.missed = 0

    def distance(self, face: Region) -> float:
        """In crops. Under one, it may be the same face."""
        own = self.region
        if not 1 / MAX_GROWTH < face.side / own.side < MAX_GROWTH:
            return math.inf
        return math.hypot(face.x - own.x, face.y - own.y) / own.side


class Company:
    """The faces that one camera has shown lately."""

    def __init__(self) -> None:
        self._known: list[Sighting] = []

    def look(self, picture: Array, tracked: Region, others: Sequence[Region]) -> list[Sighting]:
        """Gives a sighting for the tracked face, and then one for each other."""
        faces = [tracked, *others]
        for known in self._known:
            known.missed += 1
        seen = self._recognised(faces)
        for face, sighting in zip(faces, seen, strict=True):
            sighting.see(picture, face, [x for x in faces if x is not face])
        self._known = seen + [x for x in self._known if 0 < x.missed < FORGOTTEN_AFTER_LOOKS]
        for sighting in seen:
            sighting.is_passed_over |= seen[0].has_moved
            sighting.is_passed_over &= sighting.is_still
        return seen

    def is_portrait(self, picture: Array, face: Region) -> bool:
        """Whether this face was passed over, and is still as it was."""
        return any(
            not Snapshot(picture, face).differs_from(known.snapshots[-1], picture, SEARCH_TOLERANCE)
            for known in self._known
            if known.is_passed_over and known.distance(face) < 1
        )

    def _recognised(self, faces: Sequence[Region]) -> list[Sighting]:
        """Pairs faces with known ones, the nearest pair first."""
        pairs = [(known, number) for known in self._known for number in range(len(faces))]
        found: dict[int, Sighting] = {}
        for known, number in sorted(pairs, key=lambda pair: pair[0].distance(faces[pair[1]])):
            if known.distance(faces[number]) < 1 and known not in found.values():
                found.setdefault(number, known)
        return [found.get(number) or Sighting(face) for number, face in enumerate(faces)]
