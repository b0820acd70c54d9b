"""Runs each network on the calling thread."""

import threading
from pathlib import Path
from typing import Any

from detector.networks.catalogue import BY_NAME, NETWORKS
from detector.runners.base import CPU, DeviceRunner, Graphs, open_session
from detector.runtime import Inputs
from detector.units import Array


def for_cpu(network: str, graph: Path) -> Path:
    """The form of a graph that a CPU runs."""
    if BY_NAME[network].cpu_builder:
        return graph.with_suffix(".cpu.onnx")
    return graph.with_suffix(".int8.onnx") if BY_NAME[network].int8_on_cpu else graph


def is_exported(network: str, graph: Path) -> bool:
    return graph.is_file() and for_cpu(network, graph).is_file()


class CpuRunner(DeviceRunner):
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
