"""Reads a TFLite file into plain operators and constants."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tflite
from flatbuffers import flexbuffers

from detector.units import Array

_DTYPES = {
    tflite.TensorType.FLOAT32: np.float32,
    tflite.TensorType.FLOAT16: np.float16,
    tflite.TensorType.INT32: np.int32,
}
_STRIDED = {
    "CONV_2D": tflite.Conv2DOptions,
    "DEPTHWISE_CONV_2D": tflite.DepthwiseConv2DOptions,
    "MAX_POOL_2D": tflite.Pool2DOptions,
}


@dataclass(frozen=True)
class Operator:
    kind: str
    inputs: list[int]
    output: int
    options: dict[str, Any]


@dataclass(frozen=True)
class Graph:
    """A network whose tensors are known by number. Shapes have a batch of 1, channels last."""

    operators: list[Operator]
    constants: dict[int, Array]
    shapes: list[list[int]]
    input: int
    outputs: list[int]

    def operators_for(self, outputs: list[int]) -> list[Operator]:
        """Those that the outputs depend on, in order."""
        needed = set(outputs)
        for operator in reversed(self.operators):
            if operator.output in needed:
                needed.update(operator.inputs)
        return [operator for operator in self.operators if operator.output in needed]


def read_graph(path: Path) -> Graph:
    model = tflite.Model.GetRootAs(path.read_bytes())
    graph = model.Subgraphs(0)
    shapes = []
    constants = {}
    for number in range(graph.TensorsLength()):
        tensor = graph.Tensors(number)
        shapes.append([tensor.Shape(axis) for axis in range(tensor.ShapeLength())])
        buffer = model.Buffers(tensor.Buffer())
        if buffer.DataLength():
            constants[number] = (
                buffer.DataAsNumpy().view(_DTYPES[tensor.Type()]).reshape(shapes[-1])
            )

    operators = []
    for number in range(graph.OperatorsLength()):
        operator = _read_operator(model, graph.Operators(number))
        if operator.kind == "DEQUANTIZE":
            constants[operator.output] = constants.pop(operator.inputs[0]).astype(np.float32)
        else:
            operators.append(operator)
    return Graph(operators, constants, shapes, graph.Inputs(0), graph.OutputsAsNumpy().tolist())


def _read_operator(model: Any, raw: Any) -> Operator:
    code = model.OperatorCodes(raw.OpcodeIndex())
    options = {}
    if code.CustomCode():
        kind = code.CustomCode().decode()
        if raw.CustomOptionsLength():
            options = flexbuffers.Loads(raw.CustomOptionsAsNumpy().tobytes())
    else:
        kind = tflite.opcode2name(code.BuiltinCode())
        if kind in _STRIDED:
            table = _STRIDED[kind]()
            table.Init(raw.BuiltinOptions().Bytes, raw.BuiltinOptions().Pos)
            options = {"stride": table.StrideW()}
    return Operator(kind, raw.InputsAsNumpy().tolist(), raw.Outputs(0), options)
