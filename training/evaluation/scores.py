"""The ways to rank trials: the score, and each of its parts alone. Higher is more authentic."""

from collections.abc import Callable, Sequence

import numpy as np

from detector.checks.fusion import WEIGHED_CHECKS
from detector.checks.readings import Comparison
from training.evaluation.metrics import Contest, Estimate, rate
from training.evaluation.trial import Trial

Ranking = Callable[[Trial], float | None]


def mean_reading(read: Callable[[Comparison], float | None]) -> Ranking:
    def rank(trial: Trial) -> float | None:
        values = np.array([read(found) for found in trial.comparisons], float)
        return (
            float(values @ trial.shares()) if len(values) and not np.isnan(values).any() else None
        )

    return rank


def evidence_of(check: str) -> Ranking:
    return lambda trial: trial.tallies[-1].evidence.get(check)


RANKINGS: dict[str, Ranking] = {
    "score": lambda trial: trial.result.score,
    **{check: evidence_of(check) for check in WEIGHED_CHECKS},
    "diffusion alone": mean_reading(lambda found: getattr(found.denoising, "position", None)),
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
