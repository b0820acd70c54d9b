import numpy as np
import pytest
import torch

from training.pretraining.learner import Adan


def test_adan_follows_its_published_update():
    gradients = np.random.default_rng(0).standard_normal((20, 5))
    parameter = torch.ones(5, dtype=torch.float64)
    optimiser = Adan([parameter], lr=0.01, weight_decay=0.1)

    expected = np.ones(5)
    b1 = 0.02
    b2 = 0.08
    b3 = 0.01
    m = v = n = 0
    for k, g in enumerate(gradients, 1):
        difference = g - gradients[max(0, k - 2)]
        m = (1 - b1) * m + b1 * g
        v = (1 - b2) * v + b2 * difference
        n = (1 - b3) * n + b3 * (g + (1 - b2) * difference) ** 2
        step = m / (1 - (1 - b1) ** k) + (1 - b2) * v / (1 - (1 - b2) ** k)
        expected = (expected - 0.01 * step / np.sqrt(n / (1 - (1 - b3) ** k))) / (1 + 0.01 * 0.1)

        parameter.grad = torch.tensor(g)
        optimiser.step()
        assert parameter.numpy() == pytest.approx(expected)
