"""Finds the GPU, and opens the networks on it with CUDA or TensorRT."""

import ctypes
import re
import shutil
import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock

from detector.networks.catalogue import BY_NAME
from detector.runners.base import CPU, Graphs, Providers, open_session
from detector.runners.devices import GPU_BUILD, Unavailable, import_onnxruntime, installed_runtime
from detector.runners.gpu import GpuRunner, Slot, max_batch_for
from detector.runtime import Inputs, rows_of
from detector.units import Array

Blanks = Mapping[str, Inputs]

# The defaults try every algorithm for every convolution, and take memory in powers of two.
_CUDA_OPTIONS = {"cudnn_conv_algo_search": "HEURISTIC", "arena_extend_strategy": "kSameAsRequested"}
# Launching these networks' many small kernels one by one takes longer than running them.
CUDA: Providers = [("CUDAExecutionProvider", {**_CUDA_OPTIONS, "enable_cuda_graph": "1"})]


def gpu_name() -> str:
    """The name of the first GPU that CUDA_VISIBLE_DEVICES leaves."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        raise Unavailable("there is no NVIDIA driver") from error
    name = ctypes.create_string_buffer(256)
    if status := driver.cuInit(0) or driver.cuDeviceGetName(name, len(name), 0):
        raise Unavailable(f"the NVIDIA driver finds no GPU (CUDA error {status})")
    return name.value.decode()


def open_cuda(graphs: Graphs, blanks: Blanks, calls: int) -> GpuRunner:
    def open_slot(network: str, blank: Inputs) -> Slot:
        if BY_NAME[network].stays_on_cpu:
            return _cpu_slot(graphs[network])
        return bind(open_session(graphs[network], CUDA, rows_of(blank)), blank)

    _load_cuda()
    return GpuRunner(open_slot, blanks, max_batch_for(calls))


def open_tensorrt(graphs: Graphs, blanks: Blanks, calls: int) -> GpuRunner:
    gpu = _load_cuda()
    try:
        import tensorrt  # loads the libraries that onnxruntime links to
    except ImportError as error:
        raise Unavailable(f"TensorRT cannot be imported ({error})") from error
    versions = gpu, f"tensorrt {tensorrt.__version__}", installed_runtime()
    max_batch = max_batch_for(calls)
    sessions = {}
    for network, graph in graphs.items():
        if BY_NAME[network].stays_on_cpu:
            continue
        max_rows = max_batch[network]
        folder = engine_folder(graph, max_rows, *versions)
        engine = tensorrt_providers(network, blanks[network], max_rows, folder)
        sessions[network] = _open_engine(network, graph, engine, folder)

    def open_slot(network: str, blank: Inputs) -> Slot:
        return bind(sessions[network], blank) if network in sessions else _cpu_slot(graphs[network])

    return GpuRunner(open_slot, blanks, max_batch)


def tensorrt_providers(network: str, blank: Inputs, max_rows: int, engines: Path) -> Providers:
    """Asks for one engine for all batches up to `max_rows`, built once and kept in `engines`.

    TensorRT takes memory for the largest, whether it comes or not.
    """

    def shapes(rows: int) -> str:
        return ",".join(
            f"{name}:{'x'.join(map(str, (rows, *x.shape[1:])))}" for name, x in blank.items()
        )

    options = {
        "trt_fp16_enable": str(BY_NAME[network].float16_on_gpu),
        "trt_profile_min_shapes": shapes(1),
        "trt_profile_opt_shapes": shapes(max(1, max_rows // 2)),
        "trt_profile_max_shapes": shapes(max_rows),
        "trt_engine_cache_enable": "True",
        "trt_engine_cache_path": str(engines),
    }
    return [("TensorrtExecutionProvider", options), ("CUDAExecutionProvider", _CUDA_OPTIONS)]


def engine_folder(graph: Path, max_rows: int, *gpu_and_versions: str) -> Path:
    """Where an engine is kept. It fits only one graph, batch size, GPU and set of libraries."""
    machine = re.sub(r"[^a-z0-9.]+", "-", " ".join(gpu_and_versions).lower())
    return graph.parent / "engines" / machine / f"{graph.stem}-batch{max_rows}"


def bind(session: Any, blank: Inputs, memory: str = "cuda") -> Slot:
    """Gives the session tensors that keep their place. `memory` is onnxruntime's name for it."""
    binding = session.io_binding()
    place = import_onnxruntime().OrtValue.ortvalue_from_numpy
    placed = {name: place(x.copy(), memory, 0) for name, x in blank.items()}
    for name, value in placed.items():
        binding.bind_ortvalue_input(name, value)
    for output in session.get_outputs():
        binding.bind_output(output.name, memory, 0)

    def run(inputs: Inputs) -> list[Array]:
        for name, value in placed.items():
            value.update_inplace(inputs[name])
        binding.synchronize_inputs()
        session.run_with_iobinding(binding)
        return [output.copy() for output in binding.copy_outputs_to_cpu()]

    return run


def _cpu_slot(graph: Path) -> Slot:
    return partial(open_session(graph, CPU).run, None)


def _open_engine(network: str, graph: Path, engine: Providers, folder: Path) -> Any:
    built = folder / "built"
    with FileLock(f"{folder}.lock"):
        if not built.exists():
            print(f"Building the TensorRT engine of {network}, once", file=sys.stderr)
            shutil.rmtree(folder, ignore_errors=True)  # what a build that was cut off left
            folder.mkdir()
        session = open_session(graph, engine)
        built.touch()
    return session


def _load_cuda() -> str:
    gpu = gpu_name()
    if not installed_runtime().startswith(GPU_BUILD):
        raise Unavailable(f"there is a GPU ({gpu}), but mien lacks its gpu extra")
    with redirect_stdout(sys.stderr):  # it prints its troubles, and stdout may be JSON
        import_onnxruntime().preload_dlls()
    return gpu
