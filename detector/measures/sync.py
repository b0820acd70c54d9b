"""How well lips and voice agree, and at which offset."""

from dataclasses import dataclass

import numpy as np

from detector.measures.filters import band, delay, unit_columns
from detector.units import Array

USUAL_OFFSET_FRAMES = 7  # 200 ms on the way, on top of the 80 ms by which cameras differ
MAX_OFFSET_FRAMES = 12  # with a wireless headset too
LIP_COLUMNS = 10
UNUSUAL_LEAD = 0.15  # by which such an offset must agree better: chance hardly ever gives that


@dataclass(frozen=True)
class Sync:
    agreement: float  # a correlation: about 0.45 in a studio, and 0.1 for another recording's sound
    offset: int  # the frames by which the sound is best delayed


def synchronise(sound: Array, expression: Array, speech: Array, to_lips: Array) -> Sync:
    """Column by column, `sound` is learned to follow `expression @ to_lips`.

    The columns come in falling order of how well they do, and early ones count for more.
    """
    columns = to_lips.shape[1]
    heard, seen = (
        unit_columns(band(x, speech)) for x in (sound[:, :columns], expression @ to_lips)
    )
    weights = 1 / np.arange(3, 3 + columns)
    offsets = range(-MAX_OFFSET_FRAMES, MAX_OFFSET_FRAMES + 1)
    agreements = np.array([(delay(heard, x) * seen).sum(0) @ weights for x in offsets])
    agreements /= weights.sum()
    best = int(np.argmax(agreements - UNUSUAL_LEAD * (np.abs(offsets) > USUAL_OFFSET_FRAMES)))
    return Sync(float(agreements[best]), offsets[best])
