"""Reads a face's cues as one number: about 0 for a real face, and 1 for a generated one.

The flow is read by kernel regression, as generators differ from real video in many directions.
The other cues gain nothing from that, and are read by a linear map.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from detector.measures.cues import GROUPS
from detector.measures.flow_cues import KIND_EDGES, KINDS
from detector.units import Array

REACH = 3  # in standard deviations. A cue that is further out counts for no more
UNSURE = 0.5  # the reading of a flow that is unlike every example
DIRECTIONS = 256  # of each kind of cue, at most
# Unscaled, the camera's noise would decide which flows are alike. At 0.5, chance would.
WHITENING = 0.25
VARIANCE_FLOOR = 0.03


class FlowKernel:
    """Says how like each of some examples a flow is, from 1 down to 0."""

    def __init__(self, examples: Array) -> None:
        examples = examples.astype(np.float32)
        self._centre = examples.mean(0)
        self._spread = examples.std(0) + 1e-6
        kinds = np.split(self._standard(examples), KIND_EDGES, 1)
        shares = (share for _, share in KINDS.values())
        self._projections = list(map(_projection, kinds, shares))
        self._points = self._project(examples)
        self._squares = np.square(self._points).sum(1)

    def likeness(self, flows: Array) -> Array:
        """[..., examples]"""
        points = self._project(flows)
        own = np.square(points).sum(-1, keepdims=True)
        likeness: Array = np.exp(2 * points @ self._points.T - own - self._squares)
        return likeness

    def _project(self, flows: Array) -> Array:
        kinds = np.split(self._standard(flows), KIND_EDGES, -1)
        return np.concatenate(list(map(np.matmul, kinds, self._projections)), -1)

    def _standard(self, flows: Array) -> Array:
        standard: Array = ((flows - self._centre) / self._spread).clip(-REACH, REACH)
        return standard


def _projection(standard: Array, share: float) -> Array:
    """Under it, the squared distance between two of these examples is `share` on average."""
    variances, directions = np.linalg.eigh(standard.T @ standard / len(standard))
    projection = (directions / (variances + VARIANCE_FLOOR) ** WHITENING)[:, -DIRECTIONS:]
    scaled: Array = projection * (share / 2 / (standard @ projection).var(0).sum()) ** 0.5
    return scaled


@dataclass(frozen=True)
class Probe:
    centre: Array  # the cues of the average real face
    reach: Array  # from it
    slopes: Array
    examples: Array  # float16: the flow cues of each clip. All probes of a calibration share them
    weights: Array  # of each example. Zero for those that this probe's fit left out

    def read(self, cues: Array) -> float:
        """A cue that was not seen counts as a usual one."""
        linear = float(offsets(cues, self.centre, self.reach) @ self.slopes)
        if np.isnan(flow := cues[GROUPS["flow"]]).any():
            return linear
        kernel, weights = self._fitted_on
        return linear + UNSURE + float(kernel.likeness(flow) @ weights)

    def for_another_checkpoint(self) -> "Probe":
        """Without the cues of timing, which come from a checkpoint's own maps."""
        slopes = self.slopes.copy()
        slopes[GROUPS["timing"]] = 0
        return replace(self, slopes=slopes)

    @cached_property
    def _fitted_on(self) -> tuple[FlowKernel, Array]:
        used = self.weights != 0
        return FlowKernel(self.examples[used]), self.weights[used]


def offsets(cues: Array, centre: Array, reach: Array) -> Array:
    clipped: Array = np.nan_to_num(cues - centre).clip(-reach, reach)
    return clipped
