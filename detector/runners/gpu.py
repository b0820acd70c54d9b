"""Runs each network at a few fixed batch sizes, on tensors that stay on the device."""

import math
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import TypeAlias

import numpy as np

from detector.networks.catalogue import NETWORKS
from detector.runners.base import DeviceRunner
from detector.runtime import Inputs, rows_of
from detector.units import Array

Slot: TypeAlias = Callable[[Inputs], list[Array]]  # one network at one batch size

MOST_CALLS = 200


def max_batch_for(calls: int) -> dict[str, int]:
    """Each network's largest batch. Fewer calls get fewer sizes, as each takes 100 MB or more."""
    share = min(1, calls / MOST_CALLS)
    return {x.name: 2 ** _power_for(math.ceil(share * x.gpu_batch)) for x in NETWORKS}


class GpuRunner(DeviceRunner):
    """Pads each batch to a power of two. Each size runs at the start, so none is new to a call.

    `open_slot` gets inputs of the size that its slot is for.
    """

    def __init__(
        self,
        open_slot: Callable[[str, Inputs], Slot],
        blanks: Mapping[str, Inputs],
        max_batch: Mapping[str, int],
    ) -> None:
        def warm_slot(network: str, rows: int) -> Slot:
            slot = open_slot(network, inputs := _padded(blanks[network], rows))
            slot(inputs)
            return slot

        self.max_batch = max_batch
        self.networks = set(blanks)
        # onnxruntime records a CUDA graph anew for each thread, and a recording fails if another
        # thread uses the GPU meanwhile. So each network keeps to one thread, and they open in turn.
        self._threads = {network: ThreadPoolExecutor(1, network) for network in blanks}
        self._slots = {
            network: [
                thread.submit(warm_slot, network, 2**power).result()
                for power in range(_power_for(max_batch[network]) + 1)
            ]
            for network, thread in self._threads.items()
        }

    def _run_batch(self, network: str, inputs: Inputs) -> list[Array]:
        rows = rows_of(inputs)
        power = _power_for(rows)
        run = self._threads[network].submit(self._slots[network][power], _padded(inputs, 2**power))
        return [output[:rows] for output in run.result()]


def _padded(inputs: Inputs, rows: int) -> Inputs:
    """Fills the spare rows with the last, as zeros could end in a division by zero."""
    return {
        name: np.ascontiguousarray(x) if len(x) == rows else x.take(range(rows), 0, mode="clip")
        for name, x in inputs.items()
    }


def _power_for(rows: int) -> int:
    return (rows - 1).bit_length()
