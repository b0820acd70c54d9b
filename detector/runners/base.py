"""What the runners of all devices share, and the simplest of them: the CPU's."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from detector.networks.catalogue import BY_NAME, NETWORKS
from detector.runners.devices import Unavailable, import_onnxruntime
from detector.runtime import Inputs, rows_of
from detector.units import Array

Graphs: TypeAlias = Mapping[str, Path]  # by the network's name
Providers: TypeAlias = list[tuple[str, dict[str, str]]]  # names and options, the wanted one first

CPU: Providers = [("CPUExecutionProvider", {})]


class DeviceRunner(ABC):
    """Runs the networks on one device. It takes batches of any size, from any thread."""

    max_batch: Mapping[str, int]  # the most rows that go to the device at once
    networks: Collection[str]

    def run(self, network: str, **inputs: Array) -> list[Array]:
        if network not in self.networks and BY_NAME[network].is_optional:
            return []
        size = self.max_batch[network]
        rows = rows_of(inputs)
        if rows <= size:
            return self._run_batch(network, inputs)
        parts = (
            self._run_batch(network, {name: x[at : at + size] for name, x in inputs.items()})
            for at in range(0, rows, size)
        )
        return [np.concatenate(output) for output in zip(*parts, strict=True)]

    @abstractmethod
    def _run_batch(self, network: str, inputs: Inputs) -> list[Array]: ...


def open_session(graph: Path, providers: Providers, rows: int | None = None) -> Any:
    """Opens a graph on the first provider. With `rows` it takes only batches of that size."""
    onnxruntime = import_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # calls share the cores, each on one at a time
    options.log_severity_level = 3
    if rows:
        options.add_free_dimension_override_by_name("batch", rows)
    session = onnxruntime.InferenceSession(graph, options, providers, enable_fallback=0)
    # Even without a fallback, a provider whose libraries are missing leaves the work to the CPU.
    if (wanted := providers[0][0]) != session.get_providers()[0]:
        raise Unavailable(f"onnxruntime could not load its {wanted}, and has printed why")
    return session


def for_cpu(network: str, graph: Path) -> Path:
    """The form of a graph that a CPU runs."""
    if BY_NAME[network].cpu_builder:
        return graph.with_suffix(".cpu.onnx")
    return graph.with_suffix(".int8.onnx") if BY_NAME[network].int8_on_cpu else graph


def is_exported(network: str, graph: Path) -> bool:
    return graph.is_file() and for_cpu(network, graph).is_file()


class CpuRunner(DeviceRunner):
    """Runs each network on the calling thread."""

    def __init__(self, graphs: Graphs) -> None:
        self.networks = set(graphs)
        self.max_batch = {network.name: network.cpu_batch for network in NETWORKS}
        self._graphs = graphs
        self._opening = threading.Lock()
        self._sessions = {
            network: open_session(path, CPU)
            for network, path in graphs.items()
            if not BY_NAME[network].is_rare
        }

    def _run_batch(self, network: str, inputs: Inputs) -> list[Array]:
        outputs: list[Array] = self._session(network).run(None, inputs)
        return outputs

    def _session(self, network: str) -> Any:
        with self._opening:
            if network not in self._sessions:
                self._sessions[network] = open_session(self._graphs[network], CPU)
            return self._sessions[network]
