"""Do the lips follow the voice as well as they did in the enrolment?"""

from detector.checks.readings import Doubts, Readings

MIN_SCALE = 0.3  # an enrolment that was itself poorly in step says little


def lost_sync(agreement: float, enrolled: float) -> float:
    return (enrolled - agreement) / max(enrolled, MIN_SCALE)


def doubts(readings: Readings) -> Doubts:
    """Some generators are better in step than any person, which earns no credit."""
    return Doubts([max(0.0, readings.lost_sync)], readings.reliability)
