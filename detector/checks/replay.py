"""Has this face moved in just this way before? Nobody repeats their blinks and sway to the frame.

Only the picture is compared, so fresh sound over a recording hides nothing.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from detector.checks.base import NEEDS_SPEECH, Check, Footage, Wording
from detector.face.geometry import (
    CHIN,
    EYELIDS,
    FOREHEAD,
    INNER_LIPS,
    MOUTH_CORNERS,
    OUTER_EYE_CORNERS,
)
from detector.features import Features
from detector.measures.filters import band, smooth
from detector.reference import Enrolled
from detector.units import FPS, WINDOW_FRAMES, Array

COLUMNS = 10  # of a fingerprint
SIDEWAYS = 7  # a mirror changes the sign of the columns from this one on, and nothing else

_BROWS = ((105, 33), (105, 133), (334, 263), (334, 362))
_FOREHEAD_AND_NOSE = [10, 151, 9, 8, 168, 6, 197, 195, 5, 4, 33, 133, 263, 362]

MAX_EARLIER_FRAMES = 150 * 60 * FPS  # two hours of calls, and the longest enrolment
MAX_CALL_FRAMES = 120 * 60 * FPS  # what comes later is neither remembered nor checked

# The correlation that makes a replay, by the frames over which it holds. Chance gives less the
# longer the stretch.
REPLAY_FROM = {60: 0.8, 100: 0.66, 175: 0.55}
MIN_LAG_FRAMES = 2 * FPS  # a shorter loop also repeats after several rounds
REPLAYED = -8.0  # as evidence
FRESH = 0.0

# Each column counts by how well it survives a poor copy. The mouth counts for little, as the
# same words move it alike.
_WEIGHTS = np.array([0.5, 0.3, 1, 0.4, 1.5, 1, 0.3, 1.5, 0.4, 0.8], np.float32)
_BAND = (1.5, 20.0)  # faster is the camera's noise, and slower says too little in a few seconds
_LEVELLING_WIDTH = 8.0
_CROSSTALK_WIDTH = 20.0
_STILL = 1e-9  # the power of a frozen picture's rounding errors
_UNSETTLED_FRAMES = 4 * FPS  # a new frame changes the filters' output this far back
_BLOCK_FRAMES = 2 * FPS
_BLOCK_STEP = 2
_CANDIDATES = 12


def fingerprint(features: Features) -> Array:
    """How a face moved from frame to frame: the same in every copy of a recording, and no other.

    It is float16 [T,10]: each measure's change since the frame before, or zeros without a face.
    They are the mouth's opening and width, the eyelids and the brows; the head's height, pitch and
    size; and its sideways place, yaw and roll.

    It rests on the landmarks alone, so it outlives a change of checkpoint. It holds no face shape.
    """
    points = features.landmarks.astype(np.float32)
    radius = features.placement[:, 2].clip(1)

    def line(start: int, end: int) -> Array:
        between: Array = points[:, end] - points[:, start]
        return between

    def gap(*pairs: tuple[int, int]) -> Array:
        mean: Array = np.mean([np.linalg.norm(line(*pair), axis=1) for pair in pairs], 0)
        return mean

    across = line(*OUTER_EYE_CORNERS)
    down = line(FOREHEAD, CHIN)
    eyes = gap(OUTER_EYE_CORNERS).clip(1e-3)
    # The upper face, as speech moves the centre of all the landmarks.
    upper = points[:, _FOREHEAD_AND_NOSE, :2].mean(1)
    x, y = (features.placement[:, :2] + radius[:, None] * upper).T
    face = [gap(INNER_LIPS), gap(MOUTH_CORNERS), gap(*EYELIDS), gap(*_BROWS)] / eyes
    pitch = np.arctan2(down[:, 2], down[:, 1])
    size = np.log(eyes * radius)
    yaw = across[:, 2] / eyes
    roll = across[:, 1] / eyes
    measures = np.column_stack([*face, y, pitch, size, x, yaw, roll])

    steps = np.diff(measures, axis=0, prepend=measures[:1])
    steps[:, [len(face), SIDEWAYS]] /= (eyes * radius)[:, None]  # y and x were in pixels
    steps[~(features.visible & np.roll(features.visible, 1))] = 0
    rows: Array = steps.astype(np.float16)
    return rows


class Replay(Check[None]):
    """It needs the whole call, so the pipeline runs a `ReplayDetector` for it."""

    name = "replay"
    wording = Wording(
        title="Replay",
        passed="No repeat of the enrolment, an earlier call or the call itself was found. A "
        "recording that is new to mien passes this check.",
        failed="The call repeated the enrolment, an earlier call or itself: it was a recording.",
        not_run=NEEDS_SPEECH,
    )

    def enrol(self, footage: Footage) -> Enrolled:
        return {"fingerprint": np.concatenate([fingerprint(clip) for clip in footage.clips])}


class ReplayDetector:
    """Keeps earlier footage and this call in one history, and searches it for the newest frames."""

    def __init__(self, earlier: Sequence[Array], finds_loops: bool = True) -> None:
        """`earlier` holds fingerprints. If there are too many, the first are dropped."""
        silence = np.zeros((WINDOW_FRAMES, COLUMNS), np.float16)
        past = np.concatenate([silence, *earlier])[-MAX_EARLIER_FRAMES:]
        past = np.concatenate([silence, past, silence])
        # The system gives memory only to the part of these that is written.
        self._history = np.zeros((len(past) + MAX_CALL_FRAMES, COLUMNS), np.float32)
        blocks = len(self._history) // FPS, COLUMNS, _BLOCK_FRAMES // _BLOCK_STEP
        self._blocks = np.zeros(blocks, np.float32)
        self._newest = silence
        self._end = len(past)
        self._searched = len(self._history) if finds_loops else len(past) - WINDOW_FRAMES
        self._write(_levelled(past))

    def add(self, rows: Array) -> None:
        """The fingerprint of the call's next second."""
        self._newest = np.concatenate([self._newest, rows])[-WINDOW_FRAMES:]
        self._end += len(rows)
        if self._end <= len(self._history):
            self._write(_levelled(self._newest)[-len(rows) - _UNSETTLED_FRAMES :])

    def evidence(self) -> float | None:
        if self._end > len(self._history):
            return None
        return REPLAYED if self.margin() >= 0 else FRESH

    def margin(self) -> float:
        """By how much the best match for the newest frames exceeds its threshold."""
        lengths = np.arange(min(REPLAY_FROM), max(REPLAY_FROM) + 1)
        back = self._end - 1 - np.arange(lengths[-1])
        now = self._history[back]
        then = self._history[(back - self._likely_lags()[:, None]).clip(0)]

        def totals(products: Array) -> Array:
            summed: Array = products.sum(-1).cumsum(-1)[..., lengths - 1]
            return summed

        upright, sideways = map(totals, np.split(now * then, [SIDEWAYS], -1))
        # The floor keeps a few frames among unseen ones from passing for a whole stretch.
        power_now, power_then = (totals(x**2).clip(0.9 * lengths) for x in (now, then))
        likeness = (upright + np.abs(sideways)) / np.sqrt(power_now * power_then)
        thresholds = np.interp(lengths, list(REPLAY_FROM), list(REPLAY_FROM.values()))
        return float((likeness - thresholds).max())

    def _write(self, rows: Array) -> None:
        """Puts them at the history's end, and renews the blocks that they touch: one a second."""
        start = self._end - len(rows)
        self._history[start : self._end] = rows
        first = max(0, start - _BLOCK_FRAMES) // FPS
        blocks = _blocks_of(self._history[first * FPS : self._end])[::FPS]
        self._blocks[first : first + len(blocks)] = blocks

    def _likely_lags(self) -> Array:
        """Tries every lag on two seconds, in one matrix product, and keeps the best few."""
        start = self._end - _BLOCK_FRAMES - (FPS - 1)
        newest = _blocks_of(self._history[start : self._end]).reshape(FPS, -1)
        count = min(start - MIN_LAG_FRAMES, self._searched) // FPS + 1
        older = self._blocks[:count].reshape(count, -1)
        split = SIDEWAYS * self._blocks.shape[2]
        likeness = older[:, :split] @ newest[:, :split].T
        likeness += np.abs(older[:, split:] @ newest[:, split:].T)
        best = np.argsort(likeness.max(1))[-_CANDIDATES:]
        lags: Array = start + likeness[best].argmax(1) - best * FPS
        return (lags[:, None] + (-1, 0, 1)).ravel()


class EarlierFootage:
    """Tells which of several named recordings a call repeats."""

    def __init__(self, fingerprints: Mapping[str, Sequence[Array]]) -> None:
        self._detectors = {
            name: ReplayDetector(earlier, finds_loops=False)
            for name, earlier in fingerprints.items()
        }

    def add(self, rows: Array) -> None:
        for detector in self._detectors.values():
            detector.add(rows)

    def repeated(self) -> list[str]:
        return [name for name, x in self._detectors.items() if x.evidence() == REPLAYED]


def _levelled(rows: Array) -> Array:
    """Each column at an even loudness, so that no single jolt or cut can carry a match."""
    seen = np.count_nonzero(rows, axis=1) > 0
    moves = band(rows.astype(np.float32), seen, *_BAND)
    # An opening mouth drags every other landmark along a little, in any take of the same words.
    opening = moves[:, :1]
    shared = smooth(moves * opening, seen, _CROSSTALK_WIDTH)
    moves[:, 1:] -= opening * shared[:, 1:] / (shared[:, :1] + _STILL)
    power = smooth(moves**2, seen, _LEVELLING_WIDTH) + _STILL
    levelled: Array = moves * np.sqrt(_WEIGHTS / _WEIGHTS.sum() / power)
    return levelled


def _blocks_of(rows: Array) -> Array:
    """[T−49,10,25]: the two seconds from each frame on, thinned out."""
    return sliding_window_view(rows, _BLOCK_FRAMES, 0)[..., ::_BLOCK_STEP]
