"""The noise schedule, the denoising error, and the graph that scores a window."""

from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from detector.networks.denoiser import Denoiser
from detector.units import EXPRESSION_VALUES, WINDOW_FRAMES
from detector.weights.checkpoint import Checkpoint, Scoring

STEPS = 1000

_SIGNAL_POWER = torch.cumprod(1 - torch.linspace(1e-4, 0.02, STEPS), 0)
_signal_power = cache(_SIGNAL_POWER.to)  # one copy for each device


def residuals(
    network: nn.Module,
    timestep: Tensor,
    noise: Tensor,
    adapter: Tensor,
    expression: Tensor,
    sound: Tensor,
    valid: Tensor,
) -> Tensor:
    """Noises and denoises expressions. Gives the result less the truth, [...,T,53]."""
    power = _signal_power(noise.device)[timestep - 1][..., None, None]
    signal = power.sqrt()
    spread = (1 - power).sqrt()
    noisy = signal * expression + spread * noise
    # The first term is the best guess with nothing learned; the network adds what it knows.
    clean: Tensor = signal * noisy + spread * network(noisy, timestep, sound, adapter, valid)
    return (clean - expression) * valid[..., None]


class Scorer(nn.Module):
    """Each frame's error with a person's adapter and without it, from one batch of passes."""

    def __init__(self, network: Denoiser, scoring: Scoring) -> None:
        super().__init__()
        self.network = network
        self.scoring = scoring
        # Every pass gets the same fixed samples, so scores repeat. Timesteps lie closer where more
        # signal survives, and each noise comes with its negative, which cancels most of its luck.
        first, last = scoring.timesteps
        pairs = scoring.samples // 2
        steps = first + ((torch.arange(pairs) + 0.5) / pairs) ** 1.5 * (last - first)
        noise = np.random.RandomState(0).standard_normal((pairs, WINDOW_FRAMES, EXPRESSION_VALUES))
        self.timesteps = nn.Buffer(steps.long())  # [pairs]
        self.noise = nn.Buffer(torch.tensor(np.array([noise, -noise]), dtype=torch.float32))

    @classmethod
    def pretrained(cls, path: Path) -> "Scorer":
        checkpoint = Checkpoint.load(path)
        return cls(Denoiser.frozen(checkpoint), checkpoint.scoring)

    def conditions(self, sound: Tensor, adapter: Tensor) -> list[tuple[Tensor, Tensor]]:
        """The sound and adapter of each pass that the guidance needs: both, the sound, neither."""
        silence = 0 * sound + self.network.null_sound
        nobody = 0 * adapter
        if not self.scoring.with_sound:
            return [(silence, adapter), (silence, nobody)]
        unguided = [(sound, adapter), (sound, nobody)]
        return unguided if self.scoring.audio_guidance == 1 else [*unguided, (silence, nobody)]

    def forward(self, expression: Tensor, sound: Tensor, valid: Tensor, adapter: Tensor) -> Tensor:
        """[B,2,T]: with the adapter, then without."""
        scoring = self.scoring
        conditions = self.conditions(sound, adapter)
        sounds, adapters = (torch.stack(x, 1) for x in zip(*conditions, strict=True))
        # The leading axes are the window, the condition, the noise's sign and the timestep.
        passes = residuals(
            self.network,
            self.timesteps,
            self.noise[:, :, : int(expression.shape[1])],
            adapters[:, :, None, None],
            expression[:, None, None, None],
            sounds[:, :, None, None],
            valid[:, None, None, None],
        ).flatten(2, 3)

        # Equations 8 to 11. They are stated for the noise, of which these are linear functions.
        personal = passes[:, 0]
        heard = passes[:, 1]
        bare = passes[:, len(conditions) - 1]
        without = bare + scoring.audio_guidance * (heard - bare)
        with_adapter = without + scoring.identity_guidance * (personal - heard)
        return torch.stack([with_adapter, without], 1).square().mean(4).mean(2)
