"""Converts networks to ONNX. As a program it takes triples: network, weights, graph to write."""

import io
import logging
import sys
import tempfile
import warnings
from pathlib import Path
from pkgutil import resolve_name

import onnx
import torch
from rich.console import Console
from rich.progress import track
from torch import nn

from common.files import write_whole
from detector.networks.catalogue import BY_NAME, Network
from detector.networks.diffusion import Scorer
from detector.runners.base import for_cpu
from detector.runners.devices import import_onnxruntime
from detector.weights.checkpoint import Sizes

OPSET = 17
# Rounding what comes out of a GELU would shift every mouth's texture in one direction.
KEPT_IN_FLOAT = "from_hidden"


def build(builder: str, weights: Path) -> nn.Module:
    """Calls a builder that the catalogue names."""
    module: nn.Module = resolve_name(builder)(weights)
    return module.eval()


def export(network: Network, module: nn.Module, weights: Path, graph: Path) -> None:
    """Writes the graph that any device runs and, where that is another, the one for CPUs."""
    write_whole(graph, content := _traced(network, module))
    cpu_graph = for_cpu(network.name, graph)
    if network.cpu_builder:
        write_whole(cpu_graph, _traced(network, build(network.cpu_builder, weights)))
    elif network.int8_on_cpu:
        write_whole(cpu_graph, _in_int8(onnx.load_from_string(content)))


def _traced(network: Network, module: nn.Module) -> bytes:
    sizes = module.network.sizes if isinstance(module, Scorer) else Sizes()
    inputs = network.blank_inputs(sizes, rows=2)  # a batch of one would be traced as a constant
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


def main() -> None:
    jobs = list(zip(sys.argv[1::3], sys.argv[2::3], sys.argv[3::3], strict=True))
    for name, weights, graph in track(jobs, "Converting to ONNX", console=Console(stderr=True)):
        network = BY_NAME[name]
        export(network, build(network.builder, Path(weights)), Path(weights), Path(graph))


if __name__ == "__main__":
    main()
