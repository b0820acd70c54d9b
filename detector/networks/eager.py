"""Runs the torch modules with no export, and so with no GPU build of onnxruntime."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from detector.runners.gpu import MAX_BATCH, GpuRunner, Inputs, Slot
from detector.runners.providers import HALF_PRECISION
from detector.runtime import Network, blank_inputs
from detector.units import Array
from detector.weights.checkpoint import Sizes


def open_torch(
    modules: Mapping[Network, nn.Module],
    sizes: Sizes,
    device: torch.device,
    max_batch: Mapping[Network, int] = MAX_BATCH,
) -> GpuRunner:
    """Moves the modules to the device. On a GPU it has the precisions that TensorRT would."""

    def open_slot(network: Network, blank: Inputs) -> Slot:
        module = modules[network].to(device)
        placed = {name: torch.tensor(x, device=device) for name, x in blank.items()}
        graph, recorded = None, list[Tensor]()
        if device.type == "cuda":
            graph, recorded = _record(module, placed, network in HALF_PRECISION)

        def run(inputs: Inputs) -> list[Array]:
            for name, tensor in placed.items():
                tensor.copy_(torch.from_numpy(inputs[name]))
            if graph:
                graph.replay()
            return [output.cpu().numpy() for output in recorded or outputs_of(module, placed)]

        return run

    blanks = blank_inputs(sizes, batch=1)
    return GpuRunner(open_slot, {network: blanks[network] for network in modules}, max_batch)


@torch.no_grad()
def outputs_of(module: nn.Module, inputs: Mapping[str, Tensor]) -> list[Tensor]:
    result = module(**inputs)
    return [output.float() for output in (result if isinstance(result, tuple) else (result,))]


def _record(
    module: nn.Module, inputs: Mapping[str, Tensor], in_half: bool
) -> tuple[torch.cuda.CUDAGraph, list[Tensor]]:
    """Also gives the tensors that each replay fills."""
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.autocast("cuda", torch.float16, in_half, cache_enabled=False):
        with torch.cuda.stream(stream):
            outputs_of(module, inputs)  # cuDNN chooses its kernels, which cannot be recorded
        with torch.cuda.graph(graph, stream=stream):
            return graph, outputs_of(module, inputs)
