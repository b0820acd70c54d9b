"""The diffusion transformer: noisy expressions, a timestep, sound and an adapter in."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from detector.networks.attention import attend
from detector.units import EXPRESSION_VALUES, WINDOW_FRAMES
from detector.weights.checkpoint import Checkpoint, Sizes

DROPOUT = 0.1
TIMESTEP_WAVES = 16
MASKED = -1e4  # an attention bias that fp16 can hold


class Block(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.heads = sizes.heads
        self.modulation = nn.Linear(sizes.condition, 2 * sizes.width)
        self.attention_norm = nn.LayerNorm(sizes.width)
        self.to_qkv = nn.Linear(sizes.width, 3 * sizes.width)
        self.from_attention = nn.Linear(sizes.width, sizes.width)
        self.mlp_norm = nn.LayerNorm(sizes.width)
        self.mlp = nn.Sequential(
            nn.Linear(sizes.width, sizes.hidden), nn.ReLU(), nn.Linear(sizes.hidden, sizes.width)
        )
        self.dropout = nn.Dropout(DROPOUT)
        nn.init.zeros_(self.modulation.weight)

    def forward(self, x: Tensor, condition: Tensor, adapter: Tensor, bias: Tensor) -> Tensor:
        query, key, value = _in_parts(self.to_qkv, self.attention_norm(x), 3)
        extra = adapter.expand(*x.shape[:-2], *adapter.shape[-3:]).unbind(-3)
        key = torch.cat([extra[0], key], -2)
        value = torch.cat([extra[1], value], -2)
        x = x + self.dropout(self.from_attention(attend(query, key, value, self.heads, bias)))
        # TiLM: each frame has a scale and a shift of its own, from its sound and the timestep.
        scale, shift = _in_parts(self.modulation, condition, 2)
        output: Tensor = x + self.dropout(self.mlp(self.mlp_norm(x) * (1 + scale) + shift))
        return output


class Denoiser(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.sizes = sizes
        self.from_expression = nn.Conv1d(EXPRESSION_VALUES, sizes.width, 5, padding=2)
        self.from_sound = nn.Conv1d(sizes.audio, sizes.condition, 5, padding=2)
        self.from_timestep = nn.Linear(2 * TIMESTEP_WAVES, sizes.condition)
        self.from_condition = nn.Linear(sizes.condition, sizes.width)
        self.null_sound = nn.Parameter(torch.zeros(sizes.audio))
        self.null_adapter = nn.Parameter(0.5 * torch.randn(sizes.adapter_shape))
        self.blocks = nn.ModuleList(Block(sizes) for _ in range(sizes.layers))
        self.to_expression = nn.Linear(sizes.width, EXPRESSION_VALUES)
        nn.init.zeros_(self.to_expression.weight)
        self.frequencies = nn.Buffer(torch.logspace(-3, -1, TIMESTEP_WAVES), persistent=False)
        self.distance_bias = nn.Buffer(_distance_bias(sizes), persistent=False)

    @classmethod
    def frozen(cls, checkpoint: Checkpoint) -> "Denoiser":
        network = cls(checkpoint.sizes)
        network.load_state_dict({k: torch.tensor(v) for k, v in checkpoint.network.items()})
        return network.eval().requires_grad_(False)

    def forward(
        self, noisy: Tensor, timestep: Tensor, sound: Tensor, adapter: Tensor, valid: Tensor
    ) -> Tensor:
        """Denoises [...,T,53]. `adapter` is a person's difference from the null one, or zeros.

        The leading axes broadcast, so what several passes share is computed once.
        """
        waves = timestep[..., None, None] * self.frequencies
        step = self.from_timestep(torch.cat([waves.sin(), waves.cos()], -1))
        condition = functional.silu(_convolve(self.from_sound, sound, valid) + step)
        x = _convolve(self.from_expression, noisy, valid) + self.from_condition(condition)

        frames = int(noisy.shape[-2])
        tokens = self.sizes.adapter_tokens
        ignored = functional.pad((1 - valid) * MASKED, (tokens, 0))[..., None, None, :]
        bias = self.distance_bias[:, :frames, : tokens + frames] + ignored
        for block, own in zip(self.blocks, (self.null_adapter + adapter).unbind(-4), strict=True):
            x = block(x, condition, own, bias)
        output: Tensor = self.to_expression(x)
        return output


def _in_parts(linear: nn.Linear, x: Tensor, parts: int) -> list[Tensor]:
    """A linear layer's result in parts. Cutting the weights saves copying the result."""
    size = linear.out_features // parts
    rows = (slice(at, at + size) for at in range(0, linear.out_features, size))
    return [functional.linear(x, linear.weight[own], linear.bias[own]) for own in rows]


def _convolve(convolution: nn.Conv1d, x: Tensor, valid: Tensor) -> Tensor:
    output: Tensor = convolution((x * valid[..., None]).flatten(0, -3).transpose(1, 2))
    output = output.transpose(1, 2).contiguous()  # or every later layer would copy it
    return output.reshape(*x.shape[:-1], convolution.out_channels)


def _distance_bias(sizes: Sizes) -> Tensor:
    """An attention bias by distance in time, so that a window's length and start are free."""
    frames = torch.arange(WINDOW_FRAMES)
    slopes = torch.logspace(0, -1.5, sizes.heads)[:, None, None]
    return functional.pad(-slopes * (frames[:, None] - frames).abs(), (sizes.adapter_tokens, 0))
