"""The interface through which everything else runs a network."""

from collections.abc import Mapping
from typing import Any, Protocol, TypeAlias

from detector.networks.catalogue import NETWORKS
from detector.units import Array
from detector.weights.checkpoint import Sizes

Inputs: TypeAlias = Mapping[str, Array]


class Skipped(Exception):
    """A runner that is short of time gave up on a window."""


class Runner(Protocol):
    """Runs a network of `detector.networks.catalogue`, by its name.

    Every input and output starts with a batch axis. An optional network that is not installed
    gives no outputs.
    """

    def run(self, network: str, **inputs: Array) -> list[Array]: ...


def rows_of(inputs: Inputs) -> int:
    return len(next(iter(inputs.values())))


# Until their callers read the catalogue.
Network: TypeAlias = Any


def blank_inputs(sizes: Sizes, batch: int) -> dict[str, dict[str, Array]]:
    return {network.name: network.blank_inputs(sizes, batch) for network in NETWORKS}
