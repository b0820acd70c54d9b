"""Pre-trains the diffusion model on real speech, from where it last stopped."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from common.errors import MienError
from detector.face.flame.model import Flame
from detector.weights import checkpoint
from detector.weights.checkpoint import SIZES
from training.footage.cache import FeatureCache
from training.pretraining.distributed import ProcessGroup
from training.pretraining.identities import Identities, identities_per_person
from training.pretraining.learner import Learner
from training.pretraining.run_folder import RunFolder

LEARNING_RATES = {"small": 5e-3, "paper": 4e-4}
WARM_UP_STEPS = 100
VALIDATION_SHARE = 0.05
MAX_VALIDATION_PEOPLE = 100


@dataclass(frozen=True)
class Recipe:
    size: str
    steps: int
    batch_frames: int  # for each process
    seed: int


@dataclass(frozen=True)
class Milestone:
    step: int
    loss: float  # since the last milestone
    validation: float  # on unseen people
    validation_without_sound: float


def pretrain(
    cache: FeatureCache,
    out: Path,
    recipe: Recipe,
    group: ProcessGroup,
    save_every: int,
    float32: bool,
    flame: Flame | None = None,
) -> Iterator[Milestone]:
    """Writes a checkpoint, without the training people's adapters. Only the leader reports."""
    sizes = SIZES[recipe.size]
    folder = RunFolder(out, group)
    seen, unseen = _split(list(cache.files))
    _check_enough(seen, unseen, group)
    footage = [[path.name for path in own] for own in cache.files.values()]
    folder.claim((recipe, group.size, footage, flame and flame.id))
    front_end, talks = folder.prepare(cache, seen, sizes, flame)
    seen, unseen = ([name for name in names if name in talks] for names in (seen, unseen))
    _check_enough(seen, unseen, group)

    own = [talks[person] for person in seen[group.rank :: group.size]]
    identities = Identities(own, identities_per_person(len(seen)), recipe.seed + group.rank)
    strangers = Identities((talks[person] for person in unseen), 1, recipe.seed)
    torch.manual_seed(recipe.seed)
    learner = Learner(sizes, identities, group, mixed_precision=group.has_bfloat16 and not float32)
    done, state = folder.latest() or (0, None)
    if state:
        learner.restore(state)

    losses = []
    for step in range(done + 1, recipe.steps + 1):
        # Seeded by the step, so that a run that was interrupted ends as one that was not.
        random = np.random.default_rng([recipe.seed, group.rank, step])
        pace = min(1, step / WARM_UP_STEPS) * (1 - (step - 1) / recipe.steps)
        losses.append(learner.step(recipe.batch_frames, LEARNING_RATES[recipe.size], pace, random))
        if step % save_every == 0 or step == recipe.steps:
            if not np.isfinite(losses).all():
                raise MienError("training_diverged", "The loss is not a number. Try --float32.")
            folder.save(step, learner.state())
            if group.is_leader:
                validation = (learner.validate(strangers, sound) for sound in (True, False))
                yield Milestone(step, float(np.mean(losses)), *validation)
            losses = []

    group.wait_for_all()
    if group.is_leader:
        weights = {name: x.half().cpu().numpy() for name, x in learner.network.state_dict().items()}
        checkpoint.save(out, sizes, front_end, weights)
        folder.clear()


def _split(people: list[str]) -> tuple[list[str], list[str]]:
    """Those to train on, and those kept unseen: by their names alone, so that runs compare."""
    shuffled = sorted(
        people, key=lambda name: hashlib.sha256(name.encode(errors="replace")).digest()
    )
    unseen = min(MAX_VALIDATION_PEOPLE, max(1, round(VALIDATION_SHARE * len(people))))
    return shuffled[unseen:], shuffled[:unseen]


def _check_enough(seen: list[str], unseen: list[str], group: ProcessGroup) -> None:
    needed = max(2, group.size)
    if len(seen) < needed or not unseen:
        raise MienError(
            "too_few_people",
            f"Training needs speech from at least {needed + 1} people, one of them to validate "
            "on. Track more footage.",
        )
