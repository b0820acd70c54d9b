"""Finds the GPU, and opens the networks on it with CUDA or TensorRT."""

import ctypes
import re
import shutil
import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from filelock import FileLock

from detector.runners import providers
from detector.runners.devices import Unavailable
from detector.runners.gpu import GpuRunner, Inputs, Slot, max_batch_for
from detector.runners.installation import GPU_BUILD, import_onnxruntime, installed_runtime
from detector.runners.session import Providers, bind, open_session
from detector.runtime import Network, rows_of

Graphs = Mapping[Network, Path]
Blanks = Mapping[Network, Inputs]


def gpu_name() -> str:
    """Of the first GPU that CUDA_VISIBLE_DEVICES leaves."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        raise Unavailable("there is no NVIDIA driver") from error
    name = ctypes.create_string_buffer(256)
    if status := driver.cuInit(0) or driver.cuDeviceGetName(name, len(name), 0):
        raise Unavailable(f"the NVIDIA driver finds no GPU (CUDA error {status})")
    return name.value.decode()


def open_cuda(graphs: Graphs, blanks: Blanks, calls: int) -> GpuRunner:
    def open_slot(network: Network, blank: Inputs) -> Slot:
        return bind(open_session(graphs[network], providers.CUDA, rows_of(blank)), blank)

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
        max_rows = max_batch[network]
        folder = engine_folder(graph, max_rows, *versions)
        engine = providers.tensorrt(network, blanks[network], max_rows, folder)
        sessions[network] = _open_engine(network, graph, engine, folder)
    return GpuRunner(lambda network, blank: bind(sessions[network], blank), blanks, max_batch)


def engine_folder(graph: Path, max_rows: int, *gpu_and_versions: str) -> Path:
    """An engine fits only the graph, the batches, the GPU and the libraries it was built for."""
    machine = re.sub(r"[^a-z0-9.]+", "-", " ".join(gpu_and_versions).lower())
    return graph.parent / "engines" / machine / f"{graph.stem}-batch{max_rows}"


def _open_engine(network: Network, graph: Path, engine: Providers, folder: Path) -> Any:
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
