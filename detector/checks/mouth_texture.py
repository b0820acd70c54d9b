"""Does the mouth look generated, next to the person's own in the enrolment?"""

from detector.checks.readings import Comparison, Doubts, Readings
from detector.units import Array


def change(mouths: Array, enrolled: Array) -> Array | None:
    return mouths.mean(0) - enrolled if len(mouths) else None


def doubts(readings: Readings, comparison: Comparison, probe: Array) -> Doubts | None:
    """Nothing is more real than the enrolment, so a sharper picture earns no credit."""
    if comparison.mouth_change is None:
        return None
    forged = float((comparison.mouth_change * probe).sum())
    return Doubts([max(0.0, forged)], readings.reliability * readings.detail)
