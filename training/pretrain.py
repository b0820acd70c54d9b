"""Pre-trains the diffusion model on real speech, with an adapter for each person."""

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from detector import checkpoint
from detector.checkpoint import Sizes
from detector.networks.denoiser import Denoiser
from detector.networks.diffusion import STEPS, frame_errors
from detector.talk import batch
from detector.units import FPS, WINDOW_FRAMES
from training.cache import CachedClip
from training.cast import Cast
from training.front_end import learn_front_end

FRAMES_A_BATCH = 2400
LEARNING_RATE = 2e-3
ADAPTER_LEARNING_RATE = 0.05
WEIGHT_DECAY = 0.05
WARM_UP_STEPS = 100
NULL_PROBABILITY = 0.25


def pretrain(
    clips: Iterable[CachedClip], out: Path, steps: int, seed: int, report: Callable[[float], None]
) -> None:
    """Writes a checkpoint, without the training people's adapters. Reports each step's loss."""
    torch.manual_seed(seed)
    random = np.random.default_rng(seed)
    sizes = Sizes()
    front_end = learn_front_end(clips, sizes)
    cast = Cast(clips, front_end, random)

    network = Denoiser(sizes)
    adapters = nn.Embedding(len(cast), int(np.prod(sizes.adapter_shape)), sparse=True)
    nn.init.zeros_(adapters.weight)
    optimisers = (
        torch.optim.AdamW(network.parameters(), LEARNING_RATE, weight_decay=WEIGHT_DECAY),
        torch.optim.SparseAdam(adapters.parameters(), ADAPTER_LEARNING_RATE),
    )
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(
            optimiser, lambda step: min(1, (step + 1) / WARM_UP_STEPS) * (1 - step / steps)
        )
        for optimiser in optimisers
    ]

    for _ in range(steps):
        loss = _loss(network, adapters, cast, int(random.integers(2 * FPS, WINDOW_FRAMES + 1)))
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        for optimiser, schedule in zip(optimisers, schedules, strict=True):
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()
        report(loss.item())

    weights = {name: tensor.half().numpy() for name, tensor in network.state_dict().items()}
    checkpoint.save(out, sizes, front_end, weights)


def _loss(network: Denoiser, adapters: nn.Embedding, cast: Cast, frames: int) -> Tensor:
    count = FRAMES_A_BATCH // frames
    roles, crops = cast.draw(count, frames)
    inputs = {name: torch.from_numpy(array) for name, array in batch(crops, frames).items()}

    keep_sound, keep_adapter = torch.rand(2, count, 1) >= NULL_PROBABILITY
    inputs["sound"] = torch.where(keep_sound[..., None], inputs["sound"], network.null_sound)
    adapter = adapters(torch.from_numpy(roles)) * keep_adapter
    timestep = 1 + ((torch.randperm(count) + torch.rand(count)) * STEPS / count).long()
    errors = frame_errors(
        network,
        timestep.clamp(max=STEPS),
        torch.randn_like(inputs["expression"]),
        adapter.reshape(count, *network.sizes.adapter_shape),
        **inputs,
    )
    return errors.sum() / inputs["valid"].sum()
