"""What a window shows, and how it differs from the enrolment, before any calibration."""

from dataclasses import dataclass

from detector.units import Array

HALF_RELIABLE_SECONDS = 2.0  # of speech


@dataclass(frozen=True)
class Denoising:
    position: float  # of the adapter's gain, on a scale from strangers (0) to the enrolment (1)
    deviations: float  # by which it falls short of the enrolment's: the paper's k
    frame_gains: Array  # [T], NaN where nobody speaks


@dataclass(frozen=True)
class Comparison:
    """The readings that need an enrolment."""

    denoising: Denoising | None  # None when its check is off
    odd_motion: float
    shape_distance: float
    mouth_change: Array | None  # [3,384], or None when no mouth was seen
    enrolled_cues: Array | None  # None if the enrolment is older than the cues


@dataclass(frozen=True)
class Readings:
    speech_seconds: float
    cues: Array
    detail: float  # from 0 to 1: the share of the mouth crop's pixels across that the camera gave
    lost_sync: float
    clarity: float
    comparison: Comparison | None  # None on a first contact
    face_distance: float | None = None  # None without the face encoder, then or now

    @property
    def reliability(self) -> float:
        """It levels off, as no amount of speech averages out the light or the mood of the day."""
        return self.speech_seconds / (self.speech_seconds + HALF_RELIABLE_SECONDS)


@dataclass(frozen=True)
class Doubts:
    """What one check found."""

    values: list[float]  # each is higher the less it is like the owner
    reliability: float  # from 0 to 1: it scales the evidence, for the caller or against
