"""The score to beat, with no network: how the covariance of the expressions differs."""

from collections.abc import Sequence

import numpy as np

from detector.face.basis import Basis
from detector.features import Features
from detector.units import FPS, Array
from streaming.gates.obstacles import speech_frames

VALUES = 24
RIDGE = 0.01  # in mean variances: a short clip leaves some directions empty


def log_covariance(clips: Sequence[Features], basis: Basis) -> Array | None:
    """None where no clip has a second of speech."""
    spoken = [clip.landmarks[speech_frames(clip)] for clip in clips]
    rows = [basis.fit(frames).expression[:, :VALUES] for frames in spoken if len(frames) >= FPS]
    if not rows:
        return None
    variances, directions = np.linalg.eigh(np.cov(np.concatenate(rows).T))
    logarithm: Array = directions * np.log(variances + RIDGE * variances.mean()) @ directions.T
    return logarithm


def likeness(first: Array | None, second: Array | None) -> float | None:
    return None if first is None or second is None else -float(np.linalg.norm(first - second))
