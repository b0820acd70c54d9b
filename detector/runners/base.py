"""What the runners of all devices share: cutting up large batches, and opening a graph."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from detector.networks.catalogue import BY_NAME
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
