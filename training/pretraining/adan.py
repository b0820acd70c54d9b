"""Adan, the paper's optimiser (Xie et al. 2022, "Adaptive Nesterov Momentum Algorithm")."""

from collections.abc import Iterable

import torch
from torch import Tensor

# How much each average keeps: of the gradient, of its change, and of the squared look-ahead.
DECAYS = (0.98, 0.92, 0.99)
EPSILON = 1e-8


class Adan(torch.optim.Optimizer):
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
