"""Fits adapters to one person's speech, with the network frozen."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch

from detector.measures.talk import Talk, batch
from detector.networks.denoiser import Denoiser
from detector.networks.diffusion import residuals
from detector.networks.fitting import CropSampler, torch_device
from detector.units import Array, Progress
from detector.weights.checkpoint import Checkpoint

STEPS = 60
CROPS = 8
CROP_FRAMES = 100
LEARNING_RATE = 0.1


def fit_adapters(
    checkpoint: Checkpoint,
    folds: Sequence[Sequence[Talk]],
    device_choice: str,
    progress: Progress,
) -> Array:
    """One adapter for each set of clips. They share batches, and nothing else."""
    device = torch_device(device_choice)
    network = Denoiser.frozen(checkpoint).to(device)
    place = partial(torch.as_tensor, device=device)
    samplers = [CropSampler(talks) for talks in folds]
    adapters = place(torch.zeros(len(folds), *checkpoint.sizes.adapter_shape)).requires_grad_()
    optimiser = torch.optim.Adam([adapters], LEARNING_RATE)
    random = np.random.default_rng(0)
    first, last = checkpoint.scoring.timesteps

    for step in range(STEPS):
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * (1 - step / STEPS)
        crops = [sampler.draw(CROP_FRAMES, random) for sampler in samplers for _ in range(CROPS)]
        inputs = {name: place(x) for name, x in batch(crops, CROP_FRAMES).items()}
        strata = (np.arange(len(crops)) % CROPS + random.random(len(crops))) / CROPS
        errors = residuals(
            network,
            place(first + strata * (last - first)).long(),
            place(random.standard_normal(inputs["expression"].shape, np.float32)),
            adapters.repeat_interleave(CROPS, 0),
            **inputs,
        )
        optimiser.zero_grad()
        errors.square().mean(2).sum().backward()
        optimiser.step()
        progress((step + 1) / STEPS)
    return adapters.detach().cpu().numpy()
