"""Fits adapters to one person's speech, with the network frozen.

Pre-training draws its crops and chooses its device in the same way.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch

from common.errors import MienError
from detector.measures.traits import Talk, batch
from detector.networks.denoiser import Denoiser
from detector.networks.diffusion import residuals
from detector.units import Array, Progress
from detector.weights.checkpoint import Checkpoint

MAX_SOUND_SHIFT_FRAMES = 1  # sound is brought into step only to the nearest frame
SOUND_NOISE = 0.5  # clean sound would name the very frame, which would then be learned by heart

STEPS = 60
CROPS = 8
CROP_FRAMES = 100
LEARNING_RATE = 0.1


class CropSampler:
    """Draws crops from one person's clips, each second of speech being as likely as any other."""

    def __init__(self, talks: Sequence[Talk]) -> None:
        self._talks = talks
        counts = np.array([talk.speech.sum() for talk in talks])
        self.speech_frames = int(counts.sum())
        self._shares = counts / self.speech_frames

    def draw(self, frames: int, random: np.random.Generator) -> Talk:
        talk = self._talks[random.choice(len(self._talks), p=self._shares)]
        centre = random.choice(np.flatnonzero(talk.speech))
        start = max(0, min(centre - frames // 2, len(talk) - frames))
        crop = talk[start : start + frames]
        shift = random.integers(-MAX_SOUND_SHIFT_FRAMES, MAX_SOUND_SHIFT_FRAMES + 1)
        shifted = (np.arange(start, start + len(crop)) + shift).clip(0, len(talk) - 1)
        noise = SOUND_NOISE * random.standard_normal(crop.sound.shape, np.float32)
        return Talk(crop.expression.astype(np.float32), talk.sound[shifted] + noise, crop.speech)


def torch_device(choice: str) -> torch.device:
    """The device that torch uses for a value of MIEN_DEVICE."""
    if choice == "cpu" or (choice == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if not torch.cuda.is_available():
        cause = "finds no GPU" if torch.version.cuda else "is a build without CUDA"
        raise MienError(
            "device_unavailable",
            f"The device is set to {choice}, but PyTorch {torch.__version__} {cause}. "
            "Put that right, or set MIEN_DEVICE=auto.",
        )
    return torch.device("cuda")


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
