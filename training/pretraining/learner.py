"""The network in training, with an adapter for each identity, and its optimiser."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from detector.measures.traits import Talk, batch
from detector.networks.denoiser import Denoiser
from detector.networks.diffusion import STEPS, residuals
from detector.units import FPS, WINDOW_FRAMES
from detector.weights.checkpoint import Sizes
from training.pretraining.distributed import ProcessGroup
from training.pretraining.identities import Identities

# What Adan's averages keep: of the gradient, of its change, and of the squared look-ahead.
DECAYS = (0.98, 0.92, 0.99)
EPSILON = 1e-8

ADAPTER_LEARNING_RATE = 0.05
WEIGHT_DECAY = 0.02
NULL_PROBABILITY = 0.25
VALIDATION_CROPS = 48


class Adan(torch.optim.Optimizer):
    """The paper's optimiser (Xie et al. 2022, "Adaptive Nesterov Momentum Algorithm")."""

    def __init__(self, parameters: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is not None:
                    parameter.sub_(self._direction(parameter, parameter.grad), alpha=group["lr"])
                    parameter.div_(1 + group["lr"] * group["weight_decay"])

    def _direction(self, parameter: Tensor, gradient: Tensor) -> Tensor:
        state = self.state[parameter]
        if not state:
            averages = [torch.zeros_like(parameter) for _ in DECAYS]
            state.update(steps=0, previous=gradient.clone(), averages=averages)
        state["steps"] += 1
        change = gradient - state["previous"]
        state["previous"].copy_(gradient)

        news = gradient, change, (gradient + DECAYS[1] * change).square()
        mean, trend, power = (
            average.lerp_(new, 1 - decay) / (1 - decay ** state["steps"])
            for average, new, decay in zip(state["averages"], news, DECAYS, strict=True)
        )
        direction: Tensor = (mean + DECAYS[1] * trend) / (power.sqrt() + EPSILON)
        return direction


class Learner:
    def __init__(
        self, sizes: Sizes, identities: Identities, group: ProcessGroup, mixed_precision: bool
    ) -> None:
        self.network = Denoiser(sizes).to(group.device)
        self._shared = group.share_gradients(self.network)
        self._identities = identities
        self._device = group.device
        self._autocast = torch.autocast(group.device.type, torch.bfloat16, mixed_precision)
        # Each process has people of its own, so their adapters are never sent anywhere.
        width = math.prod(sizes.adapter_shape)
        self._adapters = nn.Embedding(len(identities), width, sparse=True, device=group.device)
        nn.init.zeros_(self._adapters.weight)
        self._optimisers = (
            Adan(self.network.parameters(), 0.0, WEIGHT_DECAY),
            torch.optim.SparseAdam(self._adapters.parameters()),
        )

    def step(
        self, batch_frames: int, rate: float, pace: float, random: np.random.Generator
    ) -> float:
        """One update on crops of one random length. `pace` scales both learning rates."""
        torch.manual_seed(int(random.integers(2**32)))
        frames = int(random.integers(3 * FPS // 2, WINDOW_FRAMES + 1))
        numbers, crops = self._identities.draw(max(1, batch_frames // frames), frames, random)
        keep_sound, keep_adapter = (
            torch.rand(2, len(crops), device=self._device) >= NULL_PROBABILITY
        )
        adapters = self._adapters(torch.tensor(numbers, device=self._device))
        loss = self._loss(self._shared, crops, adapters * keep_adapter[:, None], keep_sound)
        loss.backward()
        nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
        for optimiser, peak in zip(self._optimisers, (rate, ADAPTER_LEARNING_RATE), strict=True):
            optimiser.param_groups[0]["lr"] = peak * pace
            optimiser.step()
            optimiser.zero_grad()
        return loss.item()

    @torch.no_grad()
    def validate(self, strangers: Identities, with_sound: bool) -> float:
        """The loss on people who have no adapter, always on the same crops and noise."""
        torch.manual_seed(0)
        crops = strangers.draw(VALIDATION_CROPS, WINDOW_FRAMES, np.random.default_rng(0))[1]
        nobody = torch.zeros(len(crops), self._adapters.embedding_dim, device=self._device)
        keep_sound = torch.full((len(crops),), with_sound, device=self._device)
        loss = self._loss(self.network.eval(), crops, nobody, keep_sound)
        self.network.train()
        return loss.item()

    def state(self) -> dict[str, Any]:
        return {name: part.state_dict() for name, part in self._parts().items()}

    def restore(self, state: dict[str, Any]) -> None:
        for name, part in self._parts().items():
            part.load_state_dict(state[name])

    def _parts(self) -> dict[str, nn.Module | torch.optim.Optimizer]:
        adan, adam = self._optimisers
        return {"network": self.network, "adapters": self._adapters, "adan": adan, "adam": adam}

    def _loss(
        self, network: nn.Module, crops: list[Talk], adapters: Tensor, keep_sound: Tensor
    ) -> Tensor:
        arrays = batch(crops, max(map(len, crops)))
        inputs = {name: torch.from_numpy(x).to(self._device) for name, x in arrays.items()}
        null_sound = self.network.null_sound
        inputs["sound"] = torch.where(keep_sound[:, None, None], inputs["sound"], null_sound)
        strata = (torch.randperm(len(crops)) + torch.rand(len(crops))) / len(crops)
        with self._autocast:
            errors = residuals(
                network,
                (1 + strata * STEPS).long().clamp(max=STEPS).to(self._device),
                torch.randn_like(inputs["expression"]),
                adapters.reshape(-1, *self.network.sizes.adapter_shape),
                **inputs,
            )
        return errors.square().mean(2).sum() / inputs["valid"].sum()
