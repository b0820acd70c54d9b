"""MediaPipe's face detector and face mesh as torch modules with a free batch size."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from detector.networks.tflite_graph import Operator, read_graph
from detector.units import LANDMARKS


class TfliteModule(nn.Module):
    """Runs a TFLite graph's operators, with pictures held channels first."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.tflite = read_graph(path)

    def run(self, picture: Tensor) -> list[Tensor]:
        values = {self.tflite.input: picture}
        for operator in self.tflite.operators:
            inputs = [values[number] for number in operator.inputs if number in values]
            values[operator.output] = self._apply_operator(operator, inputs)
        return [values[number] for number in self.tflite.outputs]

    def _apply_operator(self, operator: Operator, inputs: list[Tensor]) -> Tensor:
        known = self.tflite.constants
        constants = [known[number] for number in operator.inputs if number in known]
        shape = self.tflite.shapes[operator.output]
        x = inputs[0]
        match operator.kind:
            case "CONV_2D":
                return self._convolve(operator, x, (0, 3, 1, 2), groups=1)
            case "DEPTHWISE_CONV_2D":
                return self._convolve(operator, x, (3, 0, 1, 2), groups=shape[-1])
            case "PRELU":
                # onnxruntime fuses these convolutions into its blocked layout, but not PRelu.
                slope, groups = constants[0].reshape(-1, 1, 1, 1), shape[-1]
                linear = functional.conv2d(x, torch.tensor(slope), groups=groups)
                return linear + functional.conv2d(x.relu(), torch.tensor(1 - slope), groups=groups)
            case "RELU":
                return x.relu()
            case "ADD":
                return x + inputs[1]
            case "MUL":
                return x * torch.tensor(constants[0])
            case "MAX_POOL_2D":
                return functional.max_pool2d(x, operator.options["stride"])
            case "PAD":
                return functional.pad(x, (0, 0, 0, 0, 0, int(constants[0][3, 1])))
            case "RESHAPE" | "STRIDED_SLICE":  # the one slice keeps everything
                is_picture = len(self.tflite.shapes[operator.inputs[0]]) == 4
                return (x.permute(0, 2, 3, 1) if is_picture else x).reshape(-1, *shape[1:])
            case "CONCATENATION":
                return torch.cat(inputs, dim=1)
            case "Landmarks2TransformMatrix":
                return _patch_matrix(x, operator)
            case "TransformTensorBilinear":
                return _sample_patch(x, inputs[1], shape[1], self._input_side(operator))
            case "TransformLandmarks":
                return _transform(x, inputs[1])
        raise ValueError(f"Unsupported TFLite operator {operator.kind}")

    def _input_side(self, operator: Operator) -> int:
        return self.tflite.shapes[operator.inputs[0]][1]

    def _convolve(
        self, operator: Operator, x: Tensor, weight_axes: tuple[int, ...], groups: int
    ) -> Tensor:
        weight, bias = (self.tflite.constants[number] for number in operator.inputs[1:])
        stride, side = operator.options["stride"], self.tflite.shapes[operator.output][1]
        padding = max(0, (side - 1) * stride + weight.shape[1] - self._input_side(operator))
        before = padding // 2
        if padding % 2:  # TFLite puts the odd pixel at the right and the bottom
            x, before = functional.pad(x, (before, before + 1, before, before + 1)), 0
        kernel = torch.tensor(weight.transpose(weight_axes).copy())
        return functional.conv2d(x, kernel, torch.tensor(bias), stride, before, groups=groups)


def _patch_matrix(points: Tensor, operator: Operator) -> Tensor:
    """The 4×4 map from a patch's pixels to the upright box around some landmarks."""
    options = operator.options
    xy = points[..., :2]
    along = xy[:, options["right_rotation_idx"]] - xy[:, options["left_rotation_idx"]]
    along = along / along.square().sum(1, keepdim=True).sqrt()
    rotation = torch.stack([along, torch.stack([-along[:, 1], along[:, 0]], 1)], 2)
    upright = xy.index_select(1, torch.tensor(options["subset_idxs"])) @ rotation
    low, high = upright.amin(1), upright.amax(1)
    extent = (high - low) * torch.tensor([options["scale_x"], options["scale_y"]])
    linear = rotation * (extent / options["output_width"])[:, None]
    shift = rotation @ ((low + high - extent) / 2)[..., None]
    top = torch.cat([linear, torch.zeros_like(shift), shift], 2)
    return torch.cat([top, torch.zeros_like(top)], 1)


def _transform(points: Tensor, matrix: Tensor) -> Tensor:
    return points @ matrix[:, :2, :2].transpose(1, 2) + matrix[:, None, :2, 3]


def _sample_patch(features: Tensor, matrix: Tensor, side: int, source_side: int) -> Tensor:
    centres = torch.tensor([[(x + 0.5, y + 0.5) for y in range(side) for x in range(side)]])
    grid = (_transform(centres, matrix) * (2 / source_side) - 1).reshape(-1, side, side, 2)
    return functional.grid_sample(features, grid, align_corners=False)


class FaceDetector(TfliteModule):
    def forward(self, picture: Tensor) -> tuple[Tensor, Tensor]:
        """uint8 RGB [B,128,128,3] to each anchor's box [B,896,16] and logit [B,896]."""
        boxes, logits = self.run(picture.permute(0, 3, 1, 2).float() / 127.5 - 1)
        return boxes, logits[..., 0]


class FaceMesh(TfliteModule):
    def forward(self, crop: Tensor) -> tuple[Tensor, Tensor]:
        """uint8 RGB [B,192,192,3] to landmarks in crop pixels [B,468,3] and a presence logit."""
        mesh, lips, left_eye, right_eye, _, _, presence = self.run(
            crop.permute(0, 3, 1, 2).float() / 255
        )
        mesh = mesh.reshape(-1, LANDMARKS, 3)
        refined = torch.cat([part.flatten(1) for part in (lips, left_eye, right_eye)], 1)
        replaced = [
            index
            for operator in self.tflite.operators
            for index in operator.options.get("subset_idxs", ())
        ]
        source = list(range(LANDMARKS))
        for position, index in enumerate(replaced):
            source[index] = LANDMARKS + position
        candidates = torch.cat([mesh[..., :2], refined.reshape(-1, len(replaced), 2)], 1)
        xy = candidates.index_select(1, torch.tensor(source))
        return torch.cat([xy, mesh[..., 2:]], 2), presence.reshape(-1)
