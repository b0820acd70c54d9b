"""The ways to rank trials: the score, and each of its parts alone. Higher is more authentic."""

from collections.abc import Callable, Sequence

import numpy as np

from detector.checks.catalogue import WEIGHED_CHECKS
from detector.checks.talking_identity import Talking
from detector.face.basis import Basis
from detector.features import Features
from detector.measures.speech import speech_frames
from detector.units import FPS, Array
from training.evaluation.metrics import Contest, Estimate, rate
from training.evaluation.trial import Trial

Ranking = Callable[[Trial], float | None]

BASELINE_VALUES = 24
BASELINE_RIDGE = 0.01  # in mean variances: a short clip leaves some directions empty


def log_covariance(clips: Sequence[Features], basis: Basis) -> Array | None:
    """Of the expressions, for a baseline with no network. None without a second of speech."""
    spoken = [clip.landmarks[speech_frames(clip)] for clip in clips]
    rows = [
        basis.fit(frames).expression[:, :BASELINE_VALUES] for frames in spoken if len(frames) >= FPS
    ]
    if not rows:
        return None
    variances, directions = np.linalg.eigh(np.cov(np.concatenate(rows).T))
    logarithm: Array = (
        directions * np.log(variances + BASELINE_RIDGE * variances.mean()) @ directions.T
    )
    return logarithm


def likeness(first: Array | None, second: Array | None) -> float | None:
    return None if first is None or second is None else -float(np.linalg.norm(first - second))


def mean_reading(read: Callable[[Talking], float]) -> Ranking:
    def rank(trial: Trial) -> float | None:
        values = np.array([read(found) for found in trial.talking], float)
        return (
            float(values @ trial.shares()) if len(values) and not np.isnan(values).any() else None
        )

    return rank


def evidence_of(check: str) -> Ranking:
    return lambda trial: trial.tallies[-1].evidence.get(check)


RANKINGS: dict[str, Ranking] = {
    "score": lambda trial: trial.result.score,
    **{check: evidence_of(check) for check in WEIGHED_CHECKS},
    "diffusion alone": mean_reading(lambda found: found.position),
    "motion alone": mean_reading(lambda found: -found.odd_motion),
    "covariance baseline": lambda trial: trial.baseline,
}


def contest(owners: Sequence[Trial], others: Sequence[Trial], ranking: str = "score") -> Contest:
    rank = RANKINGS[ranking]
    return Contest(*([(t.person.name, rank(t)) for t in side] for side in (owners, others)))


def paired_auc(real: Sequence[Trial], fakes: Sequence[Trial], ranking: str) -> Estimate | None:
    """How often a real clip beats a fake of the same person, which no source's look can decide."""
    rank = RANKINGS[ranking]
    scored = [
        [(t.person.name, x) for t in side if (x := rank(t)) is not None] for side in (real, fakes)
    ]
    wins = [(name, own > fake) for name, fake in scored[1] for who, own in scored[0] if who == name]
    return rate(wins) if wins else None
