"""Does this picture of a talking face look generated? It needs no enrolment.

Its evidence is zero at the point past which few real callers come, and it fails below that.
"""

from dataclasses import dataclass, replace

import numpy as np

from detector.checks.readings import Doubts, Readings
from detector.measures.cues import GROUPS
from detector.units import Array

# Some faces and cameras always read a little generated. Callers change cameras, so an enrolment
# excuses only this share of its own reading.
ENROLMENT_SHARE = 0.5


@dataclass(frozen=True)
class Probe:
    """A linear map from cues to a reading: about 0 for a real face, and 1 for a generated one."""

    centre: Array  # the cues of the average real face
    reach: Array  # from it. A cue that is further out counts for no more
    slopes: Array

    def read(self, cues: Array) -> float:
        return float(self.offsets(cues) @ self.slopes)

    def offsets(self, cues: Array) -> Array:
        """From the centre. A cue that was not seen counts as a usual one."""
        offsets: Array = np.nan_to_num(cues - self.centre).clip(-self.reach, self.reach)
        return offsets

    def for_another_checkpoint(self) -> "Probe":
        """Without the cues of timing, which come from a checkpoint's own maps."""
        slopes = self.slopes.copy()
        slopes[GROUPS["timing"]] = 0
        return replace(self, slopes=slopes)


def doubts(readings: Readings, probe: Probe) -> Doubts | None:
    if np.isnan(readings.cues[GROUPS["flow"]]).any():
        return None
    reading = probe.read(readings.cues)
    if readings.comparison and readings.comparison.enrolled_cues is not None:
        reading -= ENROLMENT_SHARE * probe.read(readings.comparison.enrolled_cues)
    return Doubts([reading], readings.reliability * readings.detail)
