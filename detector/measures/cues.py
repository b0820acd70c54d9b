"""One vector of what can give generated video away, whoever it shows."""

from itertools import pairwise

import numpy as np

from detector.face.basis import Fit
from detector.face.geometry import CHIN, FOREHEAD
from detector.features import Features
from detector.measures.filters import band, smooth, unit_columns
from detector.measures.flow_cues import FLOW_CUES, flow_cues
from detector.measures.traits import LIP_COLUMNS, Traits
from detector.units import FPS, MOUTH_SHAPE, Array
from detector.weights.checkpoint import FrontEnd

SYNC_WIDTHS = (0.6, 1.1, 2.0, 4.0, 8.0)  # in frames: the edges of the bands, after the finest
GESTURE_BANDS = ((0.5, 1.5), (1.5, 6.0))
SIDEWAYS_GESTURE = 5  # a mirror changes its sign
MOVEMENTS = 12  # the other gestures, and two of the head
MIN_FLOW_FRAMES = FPS
MIN_FLOW_SHARE = 0.5  # of the speech, or a forger could choose the frames that are measured

_SIZES = {
    "flow": FLOW_CUES,
    "timing": (
        len(SYNC_WIDTHS) * LIP_COLUMNS
        + len(GESTURE_BANDS) * MOVEMENTS * (MOVEMENTS - 1) // 2
        + MOUTH_SHAPE[0]
    ),
    "mouth": MOUTH_SHAPE[0] * MOUTH_SHAPE[1],
}
CUES = sum(_SIZES.values())
_EDGES = pairwise(np.cumsum([0, *_SIZES.values()]).tolist())
GROUPS = {name: slice(*edges) for name, edges in zip(_SIZES, _EDGES, strict=True)}


def cues_of(
    features: Features, traits: Traits, front_end: FrontEnd, flow: Array, mouths: Array
) -> Array:
    """[CUES], with NaN for what was not seen. `flow` has a row for each frame."""
    speech = traits.talk.speech
    fit = traits.fit
    sync = _agreement_by_band(traits.talk.sound, fit.expression @ front_end.to_lips, speech)
    measured = flow[speech & flow.any(1)]
    is_enough = len(measured) >= max(MIN_FLOW_FRAMES, MIN_FLOW_SHARE * speech.sum())
    of_flow = flow_cues(measured) if is_enough else np.full(FLOW_CUES, np.nan)
    # A generator has few mouths to choose from.
    variety = np.full(MOUTH_SHAPE[0], np.nan)
    if len(mouths) > 1:
        variety = np.log(mouths.var(0, ddof=1).mean(1) + 1e-4)
    parts = of_flow, sync, _coordination(features, speech, fit), variety, _mean(mouths)
    return np.concatenate([part.ravel() for part in parts], dtype=np.float32)


def mean_cues(rows: Array, weights: Array) -> Array:
    """The weighted mean of each cue, over the rows in which it was seen."""
    is_seen = ~np.isnan(rows)
    total = weights @ is_seen
    mean: Array = weights @ np.where(is_seen, rows, 0) / np.where(total > 0, total, np.nan)
    return mean.astype(np.float32)


def _agreement_by_band(sound: Array, lips: Array, speech: Array) -> Array:
    """How well each column of the lips follows the sound, from the fastest band to the slowest."""
    both = np.hstack([sound[:, :LIP_COLUMNS], lips])
    levels = [both, *(smooth(both, speech, width) for width in SYNC_WIDTHS)]
    bands = [unit_columns((finer - coarser)[speech]) for finer, coarser in pairwise(levels)]
    return np.array([(x[:, :LIP_COLUMNS] * x[:, LIP_COLUMNS:]).sum(0) for x in bands])


def _coordination(features: Features, speech: Array, fit: Fit) -> Array:
    """How each movement of face and head goes with each other."""
    nod = features.landmarks[:, FOREHEAD, 2] - features.landmarks[:, CHIN, 2]
    movements = np.column_stack(
        [np.delete(fit.gestures, SIDEWAYS_GESTURE, 1), nod, features.placement[:, 1]]
    )
    movements -= movements[speech].mean(0)
    bands = [unit_columns(band(movements, speech, *widths)[speech]) for widths in GESTURE_BANDS]
    pairs = np.array([(x.T @ x)[np.triu_indices(MOVEMENTS, 1)] for x in bands])
    scaled: Array = np.arctanh(pairs.clip(-0.99, 0.99))
    return scaled


def _mean(rows: Array) -> Array:
    return rows.mean(0, np.float32) if len(rows) else np.full(rows.shape[1:], np.nan)
