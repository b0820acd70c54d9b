"""Runs the torch modules with no export, and so with no GPU build of onnxruntime."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from detector.networks.catalogue import BY_NAME
from detector.runners.gpu import GpuRunner, Slot
from detector.runtime import Inputs
from detector.units import Array
from detector.weights.checkpoint import Sizes


def open_torch(
    modules: Mapping[str, nn.Module],
    sizes: Sizes,
    device: torch.device,
    max_batch: Mapping[str, int],
) -> GpuRunner:
    """Moves the modules to the device. On a GPU it has the precisions that TensorRT would."""

    def open_slot(network: str, blank: Inputs) -> Slot:
        module = modules[network].to(device)
        placed = {name: torch.tensor(x, device=device) for name, x in blank.items()}
        graph = None
        recorded: list[Tensor] = []
        if device.type == "cuda":
            graph, recorded = _record(module, placed, BY_NAME[network].float16_on_gpu)

        def run(inputs: Inputs) -> list[Array]:
            for name, tensor in placed.items():
                tensor.copy_(torch.from_numpy(inputs[name]))
            if graph:
                graph.replay()
            return [output.cpu().numpy() for output in recorded or outputs_of(module, placed)]

        return run

    blanks = {network: BY_NAME[network].blank_inputs(sizes) for network in modules}
    return GpuRunner(open_slot, blanks, max_batch)


@torch.no_grad()
def outputs_of(module: nn.Module, inputs: Mapping[str, Tensor]) -> list[Tensor]:
    result = module(**inputs)
    return [output.float() for output in (result if isinstance(result, tuple) else (result,))]


def _record(
    module: nn.Module, inputs: Mapping[str, Tensor], in_half: bool
) -> tuple[torch.cuda.CUDAGraph, list[Tensor]]:
    """Records one run as a CUDA graph. Also gives the tensors that each replay fills."""
    graph = torch.cuda.CUDAGraph()
    stream = torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.autocast("cuda", torch.float16, in_half, cache_enabled=False):
        with torch.cuda.stream(stream):
            outputs_of(module, inputs)  # cuDNN chooses its kernels, which cannot be recorded
        with torch.cuda.graph(graph, stream=stream):
            return graph, outputs_of(module, inputs)
