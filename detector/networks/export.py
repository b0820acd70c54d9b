"""Converts networks to ONNX. As a program it takes triples: network, weights, graph to write."""

import io
import logging
import sys
import tempfile
import warnings
from pathlib import Path
from typing import cast

import onnx
import torch
from rich.console import Console
from rich.progress import track
from torch import nn

from common.files import write_whole
from detector.networks.catalogue import build, sizes_of
from detector.networks.pretrained.face import FaceMesh
from detector.runners.cpu import IN_INT8, for_cpu
from detector.runners.installation import import_onnxruntime
from detector.runtime import Network, blank_inputs

OPSET = 17
# Rounding what comes out of a GELU would shift every mouth's texture in one direction.
KEPT_IN_FLOAT = "from_hidden"


def export(network: Network, module: nn.Module, graph: Path) -> None:
    """Writes the graph that any device runs and, where that is another, the one for CPUs."""
    write_whole(graph, content := _traced(network, module))
    if isinstance(module, FaceMesh):
        write_whole(for_cpu(network, graph), _traced(network, FaceMesh(module.path, for_cpu=True)))
    elif network in IN_INT8:
        write_whole(for_cpu(network, graph), _in_int8(onnx.load_from_string(content)))


def _traced(network: Network, module: nn.Module) -> bytes:
    # A batch of one would be traced as a constant.
    inputs = blank_inputs(sizes_of(module), batch=2)[network]
    content = io.BytesIO()
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # the tracer remarks on every constant
        torch.onnx.export(
            module,
            tuple(map(torch.from_numpy, inputs.values())),
            content,  # type: ignore[arg-type]
            input_names=list(inputs),
            dynamic_axes={name: {0: "batch"} for name in inputs},
            opset_version=OPSET,
            dynamo=False,
        )
    return content.getvalue()


def _in_int8(model: onnx.ModelProto) -> bytes:
    import_onnxruntime()
    from onnxruntime.quantization import quantize_dynamic

    logging.getLogger().addFilter(lambda record: "pre-processing" not in record.getMessage())
    with tempfile.TemporaryDirectory() as scratch:
        quantize_dynamic(
            model,
            target := Path(scratch, "int8.onnx"),
            op_types_to_quantize=["MatMul"],
            nodes_to_exclude=[x.name for x in model.graph.node if KEPT_IN_FLOAT in x.name],
            per_channel=True,
            reduce_range=True,  # without VNNI, an x86 CPU overflows on the full eight bits
        )
        return target.read_bytes()


if __name__ == "__main__":
    jobs = list(zip(sys.argv[1::3], sys.argv[2::3], sys.argv[3::3], strict=True))
    for name, source, target in track(jobs, "Converting to ONNX", console=Console(stderr=True)):
        export(cast(Network, name), build(cast(Network, name), Path(source)), Path(target))
