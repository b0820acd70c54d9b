"""MediaPipe's face detector and face mesh as torch modules with a free batch size."""

from pathlib import Path

import torch
from torch import Tensor, nn

from detector.networks.pretrained.tflite_graph import read_graph
from detector.networks.pretrained.tflite_layers import layer_for
from detector.units import LANDMARKS


class TfliteModule(nn.Module):
    """Computes the outputs with the given positions, and nothing that they do not need."""

    def __init__(self, path: Path, outputs: list[int], for_cpu: bool = False) -> None:
        super().__init__()
        graph = read_graph(path)
        self.input = graph.input
        self.outputs = [graph.outputs[at] for at in outputs]
        self.operators = graph.operators_for(self.outputs)
        self.layers = nn.ModuleList(layer_for(x, graph, for_cpu) for x in self.operators)

    def run(self, picture: Tensor) -> list[Tensor]:
        values = {self.input: picture}
        for operator, layer in zip(self.operators, self.layers, strict=True):
            inputs = (values[number] for number in operator.inputs if number in values)
            values[operator.output] = layer(*inputs)
        return [values[number] for number in self.outputs]


class FaceDetector(TfliteModule):
    def __init__(self, path: Path) -> None:
        super().__init__(path, outputs=[0, 1])

    def forward(self, picture: Tensor) -> tuple[Tensor, Tensor]:
        """RGB [B,128,128,3] to each anchor's box [B,896,16] and logit [B,896]."""
        boxes, logits = self.run((picture * (2 / 255) - 1).permute(0, 3, 1, 2))
        return boxes, logits[..., 0]


class FaceMesh(TfliteModule):
    def __init__(self, path: Path, for_cpu: bool = False) -> None:
        super().__init__(path, [0, 1, 2, 3, 6], for_cpu)  # all but the irises
        replaced = [
            index
            for operator in self.operators
            for index in operator.options.get("subset_idxs", ())
        ]
        # For each coordinate, its place among the outputs: the lips and eyes refine x and y.
        source = torch.arange(3 * LANDMARKS).reshape(LANDMARKS, 3)
        for position, index in enumerate(replaced):
            source[index, :2] = 3 * LANDMARKS + 2 * position + torch.arange(2)
        self.source = nn.Buffer(source.flatten())

    @classmethod
    def for_cpu(cls, path: Path) -> "FaceMesh":
        return cls(path, for_cpu=True)

    def forward(self, crop: Tensor) -> tuple[Tensor, Tensor]:
        """RGB [B,192,192,3] to landmarks in crop pixels [B,468,3] and a presence logit."""
        *parts, presence = self.run((crop * (1 / 255)).permute(0, 3, 1, 2))
        coordinates = torch.cat([part.flatten(1) for part in parts], 1)
        landmarks = coordinates.index_select(1, self.source).reshape(-1, LANDMARKS, 3)
        return landmarks, presence.reshape(-1)
