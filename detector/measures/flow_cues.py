"""Sums up the optical flow of a stretch of speech. A mirrored picture gives the same values.

Real skin moves and catches the light in ways that last, and that span the face. A generator's
changes are often more local, more even on both sides, or gone by the next frame.
"""

import numpy as np

from detector.face.flow import MEASURES, PARTS, POINTS, SIGNALS, TO_PARTS, split_flow
from detector.measures.filters import unit_columns
from detector.units import Array

LAGS = (1, 2, 4)  # in frames
SIGNAL_FLOOR = 0.002  # below it there is only rounding
# The number of cues of each kind, and the kind's share in how alike two flows are.
KINDS = {
    "size": (len(PARTS) * MEASURES, 0.6),
    "persistence": (len(LAGS) * len(PARTS) * len(SIGNALS), 0.4 / 3),
    "symmetry": (4 * len(PARTS) * len(SIGNALS), 0.4 / 3),
    "shared shading": (len(PARTS) * (len(PARTS) - 1) // 2, 0.4 / 3),
}
FLOW_CUES = sum(count for count, _ in KINDS.values())
KIND_EDGES = np.cumsum([count for count, _ in KINDS.values()])[:-1]

_MIDLINE = np.isin(POINTS, (0, 2, 4, 5, 9, 13, 14, 17, 151, 152, 164, 175, 195, 199, 200))
_IS_FIRST = POINTS < 248  # the mesh numbers one side and the midline before the other side
_SIDES = TO_PARTS * np.array([_IS_FIRST, ~_IS_FIRST | _MIDLINE])[:, None]
_TO_SIDES = (_SIDES / _SIDES.sum(-1, keepdims=True)).reshape(-1, len(POINTS))


def flow_cues(rows: Array) -> Array:
    """[FLOW_CUES], from the rows of frames that were measured."""
    measures, signals = split_flow(rows)
    steady = _standardise(signals)
    persistence = [TO_PARTS @ (steady[lag:] * steady[:-lag]).sum(0) for lag in LAGS]

    one, other = np.split(_TO_SIDES @ signals, 2, axis=1)
    symmetry = [
        np.log(np.abs(change) + SIGNAL_FLOOR).mean(0)
        for both in (one + other, one - other)
        for change in (both, np.diff(both, axis=0))
    ]

    shading = _standardise((one + other)[..., SIGNALS.index("shading")])
    pairs = (shading.T @ shading)[np.triu_indices(len(PARTS), 1)]
    shared = np.arctanh(pairs.clip(-0.98, 0.98))
    return np.concatenate([measures.mean(0), *persistence, *symmetry, shared], axis=None)


def _standardise(signals: Array) -> Array:
    """Products of these are correlations, which one blink or key frame cannot decide."""
    bounded = np.tanh(signals / (2 * np.sqrt(np.square(signals).mean(0)) + 1e-6))
    return unit_columns(bounded - bounded.mean(0))
