"""Optical flow within a face: how its skin stretches, and what changes that motion cannot explain.

A generator draws each frame anew or warps one picture, so its skin flickers, slides or stays too
smooth. Only changes between frames are measured: how a face looks would teach who it is.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from detector.face.regions import Region
from detector.units import Array

CROP_PIXELS = 128
CELLS = 32  # a side of the maps that are read at the landmarks
# Landmarks on both sides of the face, so that a mirrored picture gives the same values.
PARTS = {
    "inner lips": (13, 14, 82, 312, 87, 317),
    "upper lip": (0, 37, 267, 39, 269),
    "lower lip": (17, 84, 314, 181, 405),
    "mouth corners": (61, 291),
    "under the nose": (164, 165, 391),
    "under the mouth": (200, 83, 313, 18),
    "chin": (175, 199, 208, 428),
    "jowls": (210, 430, 211, 431, 214, 434),
    "jaw": (152, 149, 378, 136, 365),
    "smile lines": (206, 426, 216, 436),
    "cheeks": (50, 280, 187, 411, 117, 346),
    "nose": (4, 5, 195),
    "nostrils": (2, 98, 327),
    "eyelids": (159, 386, 145, 374),
    "brows": (105, 334, 107, 336),
    "forehead": (9, 151, 108, 337),
    "sides": (234, 454, 132, 361),
}
POINTS = np.concatenate(list(PARTS.values()))
TO_PARTS = np.repeat(
    np.diag([1 / len(part) for part in PARTS.values()]), [*map(len, PARTS.values())], 1
).astype(np.float32)

# A frame gives the logs of how much each part changed, and then signed changes at each point.
MEASURES = 30
PIXEL_MEASURES = 12  # the first of them. The rest are of motion
SIGNALS = ("across", "down", "coarse detail", "shading")
FLOW_VALUES = len(PARTS) * MEASURES + len(POINTS) * len(SIGNALS)

_UPPER_FACE = np.isin(POINTS, sum(list(PARTS.values())[10:15], ()))
_LEFT = [33, 133, 234, 127, 116]
_RIGHT = [263, 362, 454, 356, 345]
_STILL = [*_LEFT, *_RIGHT, 168, 6, 197, 195, 9, 151, 10, 98, 327]  # speech hardly moves these
_SIDE = 2.75  # in their radius: from the forehead to under the chin
_DOWN = 0.42
_BROWS_TO_CHIN = slice(24, 112), slice(28, 100)
_WHITE = 245
_REACH = 0.82  # in cells: the width of the Gaussian around each landmark
_PIXEL_FLOOR = 0.01  # below these there is only rounding
_MOTION_FLOOR = 0.005
_GRID = np.dstack(np.meshgrid(*[np.arange(CROP_PIXELS, dtype=np.float32)] * 2))


def crop_face(picture: Array, landmarks: Array) -> Array:
    """A grey crop in which the face stands still. `landmarks` are in the picture's pixels."""
    region = _region(landmarks)
    if region.side <= CROP_PIXELS:
        return cv2.cvtColor(region.crop(picture, CROP_PIXELS), cv2.COLOR_RGB2GRAY)
    large = cv2.cvtColor(region.crop(picture, 2 * CROP_PIXELS), cv2.COLOR_RGB2GRAY)
    return cv2.resize(large, (CROP_PIXELS, CROP_PIXELS), interpolation=cv2.INTER_AREA)


def contrast_of(crop: Array) -> float:
    """The standard deviation of the grey levels from the brows to the chin."""
    return float(cv2.meanStdDev(crop[_BROWS_TO_CHIN])[1].item())


def white_share(crop: Array) -> float:
    """The share of the face in which too much light has left no detail."""
    face = crop[_BROWS_TO_CHIN]
    return np.count_nonzero(face >= _WHITE) / face.size


def split_flow(rows: Array) -> tuple[Array, Array]:
    """The frames' measures [T,parts,MEASURES] and their signals [T,points,signals]."""
    measures, signals = np.split(rows.astype(np.float32), [len(PARTS) * MEASURES], 1)
    return (
        measures.reshape(-1, len(PARTS), MEASURES),
        signals.reshape(-1, len(POINTS), len(SIGNALS)),
    )


@dataclass(frozen=True)
class _Step:
    """The motion from one frame to the next."""

    flow: Array  # [CELLS,CELLS,2]
    strain: Array  # [CELLS,CELLS,4]: the flow's gradient
    residual: Array  # what is left of each band's change when the flow is undone


class FlowMeter:
    """Measures the frames of one face, in order."""

    def __init__(self) -> None:
        self._search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._search.setFinestScale(1)
        self._search.setPatchStride(4)
        self._last: tuple[Array, Array] | None = None  # a crop and its bands
        self._step: _Step | None = None

    def measure(self, crop: Array | None, landmarks: Array) -> Array:
        """[FLOW_VALUES]. Zeros without a crop, and for the next two frames."""
        nothing = np.zeros(FLOW_VALUES, np.float32)
        if crop is None:
            self._last = self._step = None
            return nothing
        bands = _bands(crop)
        last = self._last
        self._last = (crop, bands)
        if last is None:
            return nothing
        before = self._step
        self._step = self._follow(crop, bands, *last)
        if before is None:
            return nothing

        now = self._step
        maps = [
            _cells(np.abs(now.residual)),
            _cells(cv2.absdiff(bands, last[1])),
            _cells(cv2.absdiff(now.residual, before.residual)),
            np.abs(now.strain),
            cv2.absdiff(now.strain, before.strain),
            np.abs(now.strain + before.strain),
            cv2.absdiff(now.flow, before.flow),
            now.strain,  # with its sign, only a stretch of the whole neighbourhood survives
            _cells(np.abs(bands[..., 2]))[..., None],
            now.flow,
            _cells(now.residual)[..., 2:],
        ]
        read = _around(landmarks) @ cv2.merge(maps).reshape(CELLS**2, -1)
        pixels, motion, detail, flow, residual = np.split(
            read, [PIXEL_MEASURES, MEASURES, MEASURES + 1, MEASURES + 3], 1
        )
        contrast = detail[_UPPER_FACE].mean() + _PIXEL_FLOOR
        sizes = np.hstack([pixels / contrast + _PIXEL_FLOOR, np.abs(motion) + _MOTION_FLOOR])
        signals = np.hstack([flow - flow[_UPPER_FACE].mean(0), residual / contrast])
        return np.concatenate([TO_PARTS @ np.log(sizes), signals], axis=None)

    def _follow(self, crop: Array, bands: Array, last_crop: Array, last_bands: Array) -> _Step:
        flow = self._search.calc(crop, last_crop, None)  # type: ignore[call-overload]
        moved = cv2.remap(
            last_bands, _GRID + flow, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
        )
        coarse = _cells(flow)
        strain = cv2.merge([cv2.Sobel(coarse, -1, x, 1 - x, ksize=1) for x in (1, 0)])
        return _Step(coarse, strain, bands - moved)


def _region(landmarks: Array) -> Region:
    still = landmarks[_STILL]
    centre = still.mean(0)
    radius = math.sqrt(np.square(still - centre).sum() / len(still))
    across = landmarks[_RIGHT].sum(0) - landmarks[_LEFT].sum(0)
    angle = math.atan2(across[1], across[0])
    x = float(centre[0]) - _DOWN * radius * math.sin(angle)
    y = float(centre[1]) + _DOWN * radius * math.cos(angle)
    return Region(x, y, _SIDE * radius, angle)


def _bands(crop: Array) -> Array:
    """Fine, middle and coarse detail, then the shading that is left."""
    pixels = crop.astype(np.float32)
    fine = cv2.GaussianBlur(pixels, (5, 5), 0.8)
    middle = cv2.GaussianBlur(pixels, (9, 9), 1.8)
    coarse = cv2.GaussianBlur(middle, (17, 17), 4)
    return cv2.merge([pixels - fine, fine - middle, middle - coarse, coarse])


def _cells(values: Array) -> Array:
    return cv2.resize(values, (CELLS, CELLS), interpolation=cv2.INTER_AREA)


def _around(landmarks: Array) -> Array:
    """For each of the parts' landmarks, the weight of each cell."""
    to_cells = cv2.invertAffineTransform(_region(landmarks).to_picture(CELLS))
    points = (landmarks[POINTS, :2] @ to_cells[:, :2].T + to_cells[:, 2] - 0.5).clip(0, CELLS - 1)
    offsets = points.T[..., None] - np.arange(CELLS, dtype=np.float32)
    # The tails are cut, as numbers that small are very slow to multiply.
    weights = np.exp(np.square(offsets).clip(max=16) / (-2 * _REACH**2))
    across, down = weights / weights.sum(-1, keepdims=True)
    cells: Array = (down[:, :, None] * across[:, None, :]).reshape(len(points), -1)
    return cells
