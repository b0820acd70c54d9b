"""The noise schedule, the denoising error, and the graph that scores a window."""

import numpy as np
import torch
from torch import Tensor, nn

from detector.networks.denoiser import Denoiser
from detector.units import EXPRESSION_VALUES, WINDOW_FRAMES

STEPS = 1000
SCORING_STEPS = (201, 800)
SAMPLES = 8

_SIGNAL_POWER = torch.cumprod(1 - torch.linspace(1e-4, 0.02, STEPS), 0)


def frame_errors(
    network: Denoiser,
    timestep: Tensor,
    noise: Tensor,
    adapter: Tensor,
    expression: Tensor,
    sound: Tensor,
    valid: Tensor,
) -> Tensor:
    """Noises and denoises expressions. Gives each frame's mean squared error, [B,T]."""
    power = _SIGNAL_POWER.to(noise.device)[timestep - 1][:, None, None]
    signal, spread = power.sqrt(), (1 - power).sqrt()
    noisy = signal * expression + spread * noise
    # The first term is the best guess with nothing learned; the network adds what it knows.
    clean: Tensor = signal * noisy + spread * network(noisy, timestep, sound, adapter, valid)
    return (clean - expression).square().mean(2) * valid


class Scorer(nn.Module):
    """Each frame's error with a person's adapter and without it, from one batch of passes."""

    def __init__(self, network: Denoiser) -> None:
        super().__init__()
        self.network = network
        # Both sides get the same fixed samples, so scores repeat. Timesteps lie closer where more
        # signal survives, and each noise comes with its negative, which cancels most of its luck.
        first, last = SCORING_STEPS
        pairs = SAMPLES // 2
        steps = first + ((torch.arange(pairs) + 0.5) / pairs) ** 1.5 * (last - first)
        noise = np.random.RandomState(0).standard_normal((pairs, WINDOW_FRAMES, EXPRESSION_VALUES))
        self.timesteps = steps.long().repeat(4)
        self.noise = torch.tensor(np.concatenate([noise, -noise] * 2), dtype=torch.float32)

    def forward(self, expression: Tensor, sound: Tensor, valid: Tensor, adapter: Tensor) -> Tensor:
        """[B,2,200]: with the adapter, then without."""
        windows = expression.shape[0]
        both = torch.stack([adapter, torch.zeros_like(adapter)], 1).flatten(0, 1)
        errors = frame_errors(
            self.network,
            self.timesteps.repeat(windows),
            self.noise.repeat(windows, 1, 1),
            _repeat_each(both, SAMPLES),
            *(_repeat_each(part, 2 * SAMPLES) for part in (expression, sound, valid)),
        )
        return errors.reshape(-1, 2, SAMPLES, WINDOW_FRAMES).mean(2)


def _repeat_each(rows: Tensor, times: int) -> Tensor:
    return rows[:, None].expand(-1, times, *rows.shape[1:]).flatten(0, 1)
