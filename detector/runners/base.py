"""What the runners of all devices share."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping

import numpy as np

from detector.runtime import OPTIONAL, Network, rows_of
from detector.units import Array


class DeviceRunner(ABC):
    """Takes batches of any size, from any number of threads."""

    max_batch: Mapping[Network, int]  # the most rows that go to the device at once
    networks: Collection[Network]

    def run(self, network: Network, **inputs: Array) -> list[Array]:
        if network in OPTIONAL and network not in self.networks:
            return []
        size, rows = self.max_batch[network], rows_of(inputs)
        if rows <= size:
            return self._run_batch(network, inputs)
        parts = (
            self._run_batch(network, {name: x[at : at + size] for name, x in inputs.items()})
            for at in range(0, rows, size)
        )
        return [np.concatenate(output) for output in zip(*parts, strict=True)]

    @abstractmethod
    def _run_batch(self, network: Network, inputs: Mapping[str, Array]) -> list[Array]: ...
