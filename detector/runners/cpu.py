"""Runs each network on the calling thread."""

import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from detector.runners.base import DeviceRunner
from detector.runners.session import CPU, open_session
from detector.runtime import Network
from detector.units import Array

# Only the face networks gain from a batch. An int8 layer also scales all its rows alike, so in a
# batch one caller's numbers would be rounded by another's.
MAX_BATCH: dict[Network, int] = {
    "face_detector": 4,
    "face_mesh": 4,
    "audio_encoder": 1,
    "mouth_encoder": 1,
    "scorer": 1,
    "speech_encoder": 1,
    "speech_decoder": 1,
    "face_encoder": 1,
}
IN_INT8: frozenset[Network] = frozenset(
    {"mouth_encoder", "scorer", "speech_encoder", "speech_decoder"}
)
# Most commands never run these, and should not wait for them.
OPENED_AT_FIRST_USE: frozenset[Network] = frozenset({"speech_encoder", "speech_decoder"})


def for_cpu(network: Network, graph: Path) -> Path:
    """The form of a graph that a CPU runs."""
    if network == "face_mesh":
        return graph.with_suffix(".cpu.onnx")
    return graph.with_suffix(".int8.onnx") if network in IN_INT8 else graph


def is_exported(network: Network, graph: Path) -> bool:
    return graph.is_file() and for_cpu(network, graph).is_file()


class CpuRunner(DeviceRunner):
    max_batch = MAX_BATCH

    def __init__(self, graphs: Mapping[Network, Path]) -> None:
        self.networks = set(graphs)
        self._graphs, self._opening = graphs, threading.Lock()
        self._sessions = {
            network: open_session(path, CPU)
            for network, path in graphs.items()
            if network not in OPENED_AT_FIRST_USE
        }

    def _run_batch(self, network: Network, inputs: Mapping[str, Array]) -> list[Array]:
        outputs: list[Array] = self._session(network).run(None, inputs)
        return outputs

    def _session(self, network: Network) -> Any:
        with self._opening:
            if network not in self._sessions:
                self._sessions[network] = open_session(self._graphs[network], CPU)
            return self._sessions[network]
