"""Most of DINOv2-small, from a crop of the lower face to what its mouth looks like."""

from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from detector.networks.attention import attend
from detector.units import MOUTH_LAYERS, MOUTH_PIXELS, MOUTH_SHAPE

WIDTH = MOUTH_SHAPE[1]
HEADS = 6
PATCH_PIXELS = 14
GRID = MOUTH_PIXELS // PATCH_PIXELS
# Only the patches on the lips are read. They have seen the rest of the crop, and so describe the
# mouth against the picture's general quality. The class token tells forgeries far less well.
LIP_TOKENS = [1 + GRID * row + column for row in range(3, 5) for column in range(2, 6)]

_PUBLISHED_NAMES = {
    "attention_norm": "norm1",
    "query": "attention.attention.query",
    "key": "attention.attention.key",
    "value": "attention.attention.value",
    "from_attention": "attention.output.dense",
    "mlp_norm": "norm2",
    "to_hidden": "mlp.fc1",
    "from_hidden": "mlp.fc2",
}


class Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attention_norm, self.mlp_norm = (nn.LayerNorm(WIDTH, 1e-6) for _ in range(2))
        self.query, self.key, self.value = (nn.Linear(WIDTH, WIDTH) for _ in range(3))
        self.from_attention = nn.Linear(WIDTH, WIDTH)
        self.to_hidden = nn.Linear(WIDTH, 4 * WIDTH)
        self.from_hidden = nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        normed = self.attention_norm(x)
        mixed = attend(self.query(normed), self.key(normed), self.value(normed), HEADS)
        x = x + self.from_attention(mixed)
        output: Tensor = x + self.from_hidden(functional.gelu(self.to_hidden(self.mlp_norm(x))))
        return output

    def load(self, weights: dict[str, Tensor], name: str) -> None:
        for part, published in _PUBLISHED_NAMES.items():
            self.get_submodule(part).load_state_dict(_pair(weights, f"{name}.{published}"))
        for number, linear in enumerate((self.from_attention, self.from_hidden), 1):
            scale = weights[f"{name}.layer_scale{number}.lambda1"]
            linear.weight.data *= scale[:, None]
            linear.bias.data *= scale


class MouthEncoder(nn.Module):
    """RGB crops [B,112,112,3] to one vector for each layer that is read [B,3,384]."""

    def __init__(self) -> None:
        super().__init__()
        self.projection = nn.Conv2d(3, WIDTH, PATCH_PIXELS, PATCH_PIXELS)
        self.layers = nn.ModuleList(Layer() for _ in range(max(MOUTH_LAYERS)))
        self.positions = nn.Buffer(torch.zeros(1, WIDTH, GRID, GRID))
        self.class_token = nn.Buffer(torch.zeros(1, 1, WIDTH))
        self.mean = nn.Buffer(255 * torch.tensor([0.485, 0.456, 0.406]))
        self.spread = nn.Buffer(255 * torch.tensor([0.229, 0.224, 0.225]))
        self.lip_tokens = nn.Buffer(torch.tensor(LIP_TOKENS))

    @classmethod
    def pretrained(cls, path: Path) -> "MouthEncoder":
        encoder = cls()
        weights = load_file(path)
        positions = weights["embeddings.position_embeddings"]
        side = round(positions.shape[1] ** 0.5)
        grid = positions[:, 1:].transpose(1, 2).unflatten(2, (side, side))
        encoder.positions.copy_(functional.interpolate(grid, (GRID, GRID), mode="bicubic"))
        encoder.class_token.copy_(weights["embeddings.cls_token"] + positions[:, :1])
        encoder.projection.load_state_dict(_pair(weights, "embeddings.patch_embeddings.projection"))
        for number, layer in enumerate(encoder.layers):
            assert isinstance(layer, Layer)
            layer.load(weights, f"encoder.layer.{number}")
        return encoder

    def forward(self, crop: Tensor) -> Tensor:
        pixels = ((crop - self.mean) / self.spread).permute(0, 3, 1, 2)
        x = (self.projection(pixels) + self.positions).flatten(2).transpose(1, 2)
        x = torch.cat([self.class_token.expand(x.shape[0], -1, -1), x], 1)
        read = []
        for number, layer in enumerate(self.layers, 1):
            x = layer(x)
            if number in MOUTH_LAYERS:
                lips = x.index_select(1, self.lip_tokens)
                read.append(functional.layer_norm(lips, [WIDTH]).mean(1))
        return torch.stack(read, 1)


def _pair(weights: dict[str, Tensor], name: str) -> dict[str, Tensor]:
    return {part: weights[f"{name}.{part}"] for part in ("weight", "bias")}
