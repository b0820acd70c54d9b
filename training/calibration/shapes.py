"""Learns how face shapes vary within one person and between people."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from detector.checks.face_shape import FaceShape
from detector.measures.shape_metric import ShapeMetric
from detector.units import Array
from training.evaluation.trial import Trial
from training.pretraining.face_basis import whitening

RIDGE = 0.2  # in mean variances
# Few people are seen on two days, so this share of what tells people apart is taken to drift too.
DRIFT = 0.15


def fit_shape_metric(trials: Iterable[Trial]) -> ShapeMetric:
    """From real first contacts. Their degraded copies show what a camera does to a shape."""
    clips: dict[str, list[Array]] = defaultdict(list)
    for trial in trials:
        shapes = [found.newest for x in trial.readings if (found := FaceShape().reading(x))]
        clips[trial.speaker.name].append(np.array(shapes))
    means = np.array([np.concatenate(own).mean(0) for own in clips.values()])
    between = np.cov(means.T)
    within = np.mean([np.cov(np.concatenate(x).T) for x in clips.values() if len(x) > 1], 0)
    within += RIDGE * np.trace(within) / len(within) * np.eye(len(within)) + DRIFT * between
    whiten = whitening(within)
    variances, directions = np.linalg.eigh(whiten.T @ between @ whiten)
    return ShapeMetric(means.mean(0), whiten @ directions, variances.clip(0))
