"""The interface through which everything else runs a network."""

from collections.abc import Mapping
from typing import Protocol, TypeAlias

from detector.units import Array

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
