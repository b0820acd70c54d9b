"""Tells whether a face has changed between two pictures, as no portrait on a wall does.

A portrait is flat. When the camera's motion, exposure and focus are undone, it is as it was.
Even a quiet person blinks, turns a little, or sways against what is behind them.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from detector.face.regions import Region
from detector.units import Array

VIEW_PIXELS = 80
BORDER = 0.1  # of a view. Filters reach into it, and it is not compared
MAX_OVERSAMPLING = 6
MIN_COMPARED_SHARE = 0.2  # of a view
FACE_CROPS = 1.25  # the side of a view with the face, its hair and its collar
SURROUND_CROPS = 2.5  # and of one with its shoulders, and what is behind them
# In the pixels of a view, in which a face is about 43 wide.
CHANGED_FROM = 0.14
SWAYED_FROM = 0.3
GRAIN_ALLOWANCE = 1.2  # for grain as strong as the view's detail
MAX_GRAIN = 0.17  # a larger difference is no grain: the face has changed all over
CHANGING_SHARE = 0.1  # of a view: about the eyes, or the mouth

_SHAPE = (VIEW_PIXELS, VIEW_PIXELS)
_ACROSS, _DOWN = np.meshgrid(*[np.linspace(-0.5, 0.5, VIEW_PIXELS, dtype=np.float32)] * 2)
_INSIDE = np.maximum(abs(_ACROSS), abs(_DOWN)) < 0.5 - BORDER


@dataclass(frozen=True)
class _View:
    """A small grey copy of a part of a picture."""

    region: Region
    grey: Array
    clear: Array  # marks the pixels that are compared

    @classmethod
    def of(cls, picture: Array, face: Region, crops: float, others: Sequence[Region]) -> "_View":
        """Leaves out what lies beyond the picture, and where the `others` may be."""
        region = Region(face.x, face.y, crops * face.side)
        x = region.x + region.side * _ACROSS
        y = region.y + region.side * _DOWN
        height, width = picture.shape[:2]
        edge = region.side * BORDER / 2
        clear = _INSIDE & (edge < x) & (x < width - edge) & (edge < y) & (y < height - edge)
        is_face = np.hypot(x - face.x, y - face.y) < 0.28 * face.side
        for other in others:
            is_body = (y - other.y > 0.25 * other.side) & (abs(x - other.x) < 1.2 * other.side)
            clear &= ~(_is_head(x, y, other) | is_body & ~is_face)
        if crops == SURROUND_CROPS:
            clear &= ~_is_head(x, y, face)
        return cls(region, _grey(picture, region), clear)


class Snapshot:
    """What is kept of one face in one picture, to compare later pictures with."""

    def __init__(self, picture: Array, face: Region, others: Sequence[Region] = ()) -> None:
        self._face = _View.of(picture, face, FACE_CROPS, others)
        self._surround = _View.of(picture, face, SURROUND_CROPS, others)

    def differs_from(self, earlier: "Snapshot", picture: Array, tolerance: float = 1) -> bool:
        """`picture` is the one that this snapshot was taken of."""
        before = earlier._face
        after = self._face
        if (warp := _alignment(before, after)) is None:
            return True
        if _deformation(before, after, warp) >= tolerance * CHANGED_FROM:
            return True
        middle = np.full((1, 1, 2), (VIEW_PIXELS - 1) / 2, np.float32)
        start = cv2.transform(middle, before.region.to_picture(VIEW_PIXELS))
        end = cv2.transform(
            cv2.perspectiveTransform(middle, warp), after.region.to_picture(VIEW_PIXELS)
        )
        x, y = (end - start).ravel().tolist()
        has_moved = math.hypot(x, y) >= tolerance * SWAYED_FROM * before.region.side / VIEW_PIXELS
        return has_moved and _has_stayed(earlier._surround, picture, x, y)


def _has_stayed(surround: _View, picture: Array, x: float, y: float) -> bool:
    """Whether what is around a face is where it was, and not moved by as much as the face."""
    region = surround.region
    before = _detail(surround.grey)
    stayed, followed = (
        np.square(_detail(_grey(picture, place)) - before)[surround.clear].sum()
        for place in (region, replace(region, x=region.x + x, y=region.y + y))
    )
    return bool(1.4 * stayed < followed)


def _deformation(before: _View, after: _View, warp: Array) -> float:
    """How far parts of a face have moved against the rest. Infinite if too little is seen."""
    back = cv2.WARP_INVERSE_MAP
    clear = cv2.warpPerspective(after.clear.view(np.uint8), warp, _SHAPE, None, back)
    compared = before.clear & (clear > 0)
    if compared.mean() < MIN_COMPARED_SHARE:
        return math.inf
    flags = back | cv2.INTER_CUBIC
    moved = cv2.warpPerspective(after.grey, warp, _SHAPE, None, flags, cv2.BORDER_REPLICATE)
    detail = _detail(before.grey)
    # What a change of exposure, of the light's direction and of focus would add.
    tones = [moved, moved * moved, moved * moved * moved, moved * _ACROSS, moved * _DOWN]
    blurs = [cv2.Sobel(moved, -1, across, 2 - across) for across in range(3)]
    causes = _detail(cv2.merge(tones + blurs))
    expected = causes @ np.linalg.lstsq(causes[compared], detail[compared], rcond=None)[0]
    return _local_motion(detail, expected, compared)


def _alignment(before: _View, after: _View) -> Array | None:
    """The homography between two views of a flat thing: roughly from shading, then from detail."""
    warp = np.eye(3, dtype=np.float32)
    clear = after.clear.view(np.uint8)
    rough = (_blurred(before.grey, 1.7), _blurred(after.grey, 1.7))
    fine = (_detail(before.grey), _detail(after.grey))
    until = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 1e-3)
    try:
        warp[:2] = cv2.findTransformECC(*rough, warp[:2], cv2.MOTION_AFFINE, until, clear, 1)[1]
        return cv2.findTransformECC(*fine, warp, cv2.MOTION_HOMOGRAPHY, until, clear, 1)[1]
    except cv2.error:  # its way to say that they are not alike
        return None


def _local_motion(before: Array, after: Array, compared: Array) -> float:
    """Optical flow as Lucas and Kanade find it, less what grain alone would give."""
    down, across = np.gradient((before + after) / 2) * compared
    change = (before - after) * compared
    pairs = [across * across, down * down, across * down, across * change, down * change]
    xx, yy, xy, x, y, energy = _blurred(cv2.merge([*pairs, change * change]), 2.5)[compared].T
    contrast = before[compared].var() + 1e-9
    # Undamped, flat skin would seem to move with its grain.
    damping = min(np.median(energy), (2 * MAX_GRAIN) ** 2 * contrast) + 0.02 * contrast
    xx += damping
    yy += damping
    flow = np.array([yy * x - xy * y, xx * y - xy * x]) / (xx * yy - xy * xy)
    unexplained = (energy - flow[0] * x - flow[1] * y).clip(0)
    grain = min(math.sqrt(np.quantile(unexplained, 0.25) / contrast), MAX_GRAIN)
    return float(np.quantile(np.hypot(*flow), 1 - CHANGING_SHARE) - GRAIN_ALLOWANCE * grain)


def _is_head(x: Array, y: Array, face: Region) -> Array:
    """Marks the points within an oval around the face and its hair."""
    is_within: Array = (
        np.hypot((x - face.x) / 0.52, (y - face.y + 0.05 * face.side) / 0.65) < face.side
    )
    return is_within


def _grey(picture: Array, region: Region) -> Array:
    """From -1 to 1. Many pixels are averaged into each, which takes out most of the grain."""
    scale = min(math.ceil(1.5 * region.side / VIEW_PIXELS), MAX_OVERSAMPLING)
    large = cv2.cvtColor(region.crop(picture, scale * VIEW_PIXELS), cv2.COLOR_RGB2GRAY)
    small = cv2.resize(large.astype(np.float32), _SHAPE, interpolation=cv2.INTER_AREA)
    return _blurred(small / 128 - 1, 1)


def _detail(values: Array) -> Array:
    detail: Array = values - _blurred(values, 3)
    return detail


def _blurred(values: Array, pixels: float) -> Array:
    reach = 2 * math.ceil(2.5 * pixels) + 1
    return cv2.GaussianBlur(values, (reach, reach), pixels)
