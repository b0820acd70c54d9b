"""dlib's face recognition network: a ResNet of 29 convolutions, read with no dlib."""

import io
import math
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from detector.units import FACE_VALUES, Array

MEAN_COLOUR = (122.782, 117.001, 104.298)
# Each block's width, and whether it halves the picture.
BLOCKS = (
    *[(32, False)] * 3,
    *[(64, True), *[(64, False)] * 3],
    *[(128, True), *[(128, False)] * 2],
    *[(256, True), *[(256, False)] * 2],
    (256, True),
)
# A layer starts with its name. The file's checksum is pinned, so nothing else need be understood.
_LAYER = re.compile(rb"\x01\x05con_\d|\x01\x07affine_|\x01\x04fc_\d")


def _convolution(
    parameters: Iterator[Array], inputs: int, outputs: int, kernel: int, stride: int
) -> nn.Conv2d:
    """A convolution, with the affine layer after it folded in. dlib pads only at stride 1."""
    layer = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2 if stride == 1 else 0)
    weight, bias = torch.from_numpy(next(parameters)).split([layer.weight.numel(), outputs])
    scale, shift = torch.from_numpy(next(parameters)).split([outputs, outputs])
    layer.weight = nn.Parameter(weight.view_as(layer.weight) * scale[:, None, None, None])
    layer.bias = nn.Parameter(bias * scale + shift)
    return layer


class Block(nn.Module):
    def __init__(
        self, parameters: Iterator[Array], inputs: int, outputs: int, halves: bool
    ) -> None:
        super().__init__()
        self.first = _convolution(parameters, inputs, outputs, 3, 2 if halves else 1)
        self.second = _convolution(parameters, outputs, outputs, 3, 1)
        self.halves = halves
        self.new_channels = outputs - inputs

    def forward(self, x: Tensor) -> Tensor:
        change = self.second(self.first(x).relu())
        if self.halves:
            # dlib adds tensors of different shapes as if zeros followed the smaller.
            x = functional.avg_pool2d(x, 2)
            short = int(x.shape[2]) - int(change.shape[2])
            change = functional.pad(change, (0, short, 0, short))
            x = functional.pad(x, (0, 0, 0, 0, 0, self.new_channels))
        total: Tensor = (x + change).relu()
        return total


class FaceEncoder(nn.Module):
    def __init__(self, path: Path) -> None:
        super().__init__()
        parameters = read_parameters(path)
        widths = [BLOCKS[0][0], *(width for width, _ in BLOCKS)]
        self.mean = nn.Buffer(torch.tensor(MEAN_COLOUR))
        self.layers = nn.Sequential(
            _convolution(parameters, 3, widths[0], 7, 2),
            nn.ReLU(),
            nn.MaxPool2d(3, 2),
            *(Block(parameters, n, *block) for n, block in zip(widths, BLOCKS, strict=False)),
        )
        self.to_face = nn.Buffer(torch.from_numpy(next(parameters)).view(-1, FACE_VALUES))

    def forward(self, chip: Tensor) -> Tensor:
        """RGB [B,150,150,3] to [B,128], in which one person's faces lie close together."""
        picture = ((chip - self.mean) * (1 / 256)).permute(0, 3, 1, 2)
        face: Tensor = self.layers(picture).mean((2, 3)) @ self.to_face
        return face


def read_parameters(path: Path) -> Iterator[Array]:
    """One flat array for each convolution, affine and dense layer, from the input on."""
    content = path.read_bytes()
    file = io.BytesIO(content)
    while layer := _LAYER.search(content, file.tell()):
        file.seek(layer.end())
        if b"fc_" in layer.group():
            _outputs, _inputs = (_integer(file) for _ in range(2))
        _version, *shape = (_integer(file) for _ in range(5))
        yield np.frombuffer(file.read(4 * math.prod(shape)), "<f4").copy()


def _integer(file: io.BytesIO) -> int:
    """A byte that gives the length, and then that many."""
    return int.from_bytes(file.read(file.read(1)[0]), "little")
