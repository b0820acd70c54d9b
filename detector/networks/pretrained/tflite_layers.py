"""TFLite's operators as torch layers, with pictures held channels first."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from detector.networks.pretrained.tflite_graph import Graph, Operator
from detector.units import Array


class Layer(nn.Module):
    """A function of the operator's inputs and then of its constants, which follow the device."""

    def __init__(self, function: Callable[..., Tensor], *constants: Array | list[Any]) -> None:
        super().__init__()
        self.function = function
        for number, constant in enumerate(constants):
            self.register_buffer(f"constant{number}", torch.tensor(constant).contiguous())

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.function(*inputs, *self.buffers())


def layer_for(operator: Operator, graph: Graph, for_cpu: bool) -> Layer:
    constants = [graph.constants[number] for number in operator.inputs if number in graph.constants]
    before = graph.shapes[operator.inputs[0]]
    after = graph.shapes[operator.output]
    options = operator.options
    match operator.kind:
        case "CONV_2D" | "DEPTHWISE_CONV_2D":
            axes = (0, 3, 1, 2) if operator.kind == "CONV_2D" else (3, 0, 1, 2)
            kernel = constants[0].transpose(axes)
            return _convolution(kernel, constants[1], options["stride"], before, after)
        case "PRELU" if for_cpu:
            return _prelu_by_convolutions(constants[0].reshape(-1, 1, 1, 1))
        case "PRELU":
            return Layer(functional.prelu, constants[0].ravel())
        case "RELU":
            return Layer(torch.relu)
        case "ADD":
            return Layer(torch.add)
        case "MUL":
            return Layer(torch.mul, constants[0])
        case "MAX_POOL_2D":
            return Layer(lambda x: functional.max_pool2d(x, options["stride"]))
        case "PAD":  # of channels; as a convolution it stays in onnxruntime's blocked layout
            copy = np.eye(after[-1], before[-1], dtype=np.float32)[..., None, None]
            return Layer(functional.conv2d, copy)
        case "RESHAPE" | "STRIDED_SLICE":  # the one slice keeps everything
            is_picture = len(before) == 4 and before[1] > 1
            return Layer(
                lambda x: (x.permute(0, 2, 3, 1) if is_picture else x).reshape(-1, *after[1:])
            )
        case "CONCATENATION":
            return Layer(lambda *parts: torch.cat(parts, 1))
        case "Landmarks2TransformMatrix":
            return _patch_matrix(options)
        case "TransformTensorBilinear":
            return _patch_sampler(after[1], before[1])
        case "TransformLandmarks":
            return Layer(_transform)
    raise ValueError(f"Unsupported TFLite operator {operator.kind}")


def _convolution(
    weight: Array, bias: Array, stride: int, before: list[int], after: list[int]
) -> Layer:
    groups = before[-1] // weight.shape[1]
    padding = max(0, (after[1] - 1) * stride + weight.shape[2] - before[1])
    # TFLite pads an odd pixel at the right and the bottom. A larger kernel does so with no copy.
    if padding % 2:
        weight = np.pad(weight, ((0, 0), (0, 0), (1, 0), (1, 0)))
    convolve = partial(functional.conv2d, stride=stride, padding=(padding + 1) // 2, groups=groups)
    return Layer(convolve, weight, bias)


def _prelu_by_convolutions(slope: Array) -> Layer:
    """PReLU as convolutions, a ReLU and a sum, which onnxruntime can fuse on a CPU."""

    def scale(x: Tensor, by: Tensor) -> Tensor:
        return functional.conv2d(x, by, groups=len(slope))

    if (slope <= 1).all():  # then the ReLU can come last
        return Layer(lambda x, a, b: scale(x, a) + scale(x, b).relu(), slope, 1 - slope)
    return Layer(lambda x, a, b: scale(x, a) + scale(x.relu(), b), slope, 1 - slope)


def _patch_matrix(options: dict[str, Any]) -> Layer:
    """The 4×4 map from a patch's pixels to the upright box around some landmarks."""

    def matrix(points: Tensor, subset: Tensor, margins: Tensor) -> Tensor:
        xy = points[..., :2]
        along = xy[:, options["right_rotation_idx"]] - xy[:, options["left_rotation_idx"]]
        along = along / along.square().sum(1, keepdim=True).sqrt()
        rotation = torch.stack([along, torch.stack([-along[:, 1], along[:, 0]], 1)], 2)
        upright = xy.index_select(1, subset) @ rotation
        low = upright.amin(1)
        high = upright.amax(1)
        extent = (high - low) * margins
        linear = rotation * (extent / options["output_width"])[:, None]
        shift = rotation @ ((low + high - extent) / 2)[..., None]
        top = torch.cat([linear, 0 * shift, shift], 2)
        return torch.cat([top, 0 * top], 1)

    return Layer(matrix, options["subset_idxs"], [options["scale_x"], options["scale_y"]])


def _patch_sampler(side: int, source_side: int) -> Layer:
    def sample(features: Tensor, matrix: Tensor, centres: Tensor) -> Tensor:
        grid = (_transform(centres, matrix) * (2 / source_side) - 1).reshape(-1, side, side, 2)
        return functional.grid_sample(features, grid, align_corners=False)

    return Layer(sample, [[(x + 0.5, y + 0.5) for y in range(side) for x in range(side)]])


def _transform(points: Tensor, matrix: Tensor) -> Tensor:
    return points @ matrix[:, :2, :2].transpose(1, 2) + matrix[:, None, :2, 3]
