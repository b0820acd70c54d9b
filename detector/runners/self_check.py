"""Compares an accelerated runner with the CPU, on inputs that never change."""

import cv2
import numpy as np

from detector.networks.catalogue import NETWORKS
from detector.runners.base import DeviceRunner
from detector.runners.devices import Unavailable
from detector.runtime import Inputs, Runner
from detector.speech.transcriber import TOKENS
from detector.units import FPS, Array
from detector.weights.checkpoint import Sizes

ROWS = 3  # not a power of two, so that padding is checked too
# Over twice what a GPU's rounding gives, and under what a wrong graph does.
TOLERANCE = 0.05


def fixed_inputs(sizes: Sizes, rows: int = ROWS) -> dict[str, dict[str, Array]]:
    """Inputs for every network that resemble real ones, going by their names and types."""
    random = np.random.RandomState(0)
    inputs = {network.name: network.blank_inputs(sizes, rows) for network in NETWORKS}
    for own in inputs.values():
        for name, x in own.items():
            for row in x:
                if x.dtype == np.uint8:
                    blotches = random.randint(0, 256, (6, 6, 3), np.uint8)
                    row[:] = cv2.resize(blotches, row.shape[:2], interpolation=cv2.INTER_CUBIC)
                elif name == "tokens":
                    row[:] = random.randint(0, len(TOKENS), row.shape)
                elif name == "valid":
                    row[: random.randint(len(row) // 2, len(row))] = 1
                else:
                    row[:] = random.standard_normal(row.shape)
    for row in inputs["scorer"]["expression"]:  # slow movements: in noise there is nothing to find
        moves = np.sin(np.arange(len(row))[:, None] * random.uniform(0.2, 0.7, 8))
        row[:] = moves @ random.standard_normal((8, row.shape[1])) / 2
    for row in (row for own in inputs.values() for row in own.get("samples", ())):
        row *= np.sin(np.linspace(0, random.uniform(10, 40), len(row))) ** 4 / 10  # syllables
    inputs["scorer"]["adapter"] *= 4  # a random one then has as much effect as a fitted one
    return inputs


def deviation(runner: Runner, cpu: Runner, network: str, inputs: Inputs) -> float:
    """The worst output's error, over how much the rows differ: a constant answer is 1 or more."""
    found, expected = (one.run(network, **inputs) for one in (runner, cpu))
    if not (found or expected):
        return 0.0  # it is not installed
    if network == "scorer":
        found, expected = ([errors, _saved_each_second(errors)] for (errors,) in (found, expected))
    shares = [
        np.linalg.norm(ours - theirs) / np.linalg.norm(theirs - theirs.mean(0))
        for ours, theirs in zip(found, expected, strict=True)
    ]
    return float(np.max(shares))


def _saved_each_second(errors: Array) -> Array:
    """The error that the adapter saves: a small difference, on which a verdict rests."""
    saved: Array = (errors[:, 1] - errors[:, 0]).reshape(len(errors), -1, FPS).sum(2)
    return saved


def check(runner: Runner, cpu: DeviceRunner, sizes: Sizes) -> None:
    inputs = fixed_inputs(sizes)
    for network in sorted(cpu.networks):
        if not (share := deviation(runner, cpu, network, inputs[network])) <= TOLERANCE:
            raise Unavailable(f"its {network} differs from the CPU's by {share:.0%}")
