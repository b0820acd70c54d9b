"""Finds faces in a picture."""

import math

import cv2
import numpy as np

from detector.face.regions import Region
from detector.runtime import Runner
from detector.units import Array

INPUT_PIXELS = 128
SAME_FACE_IOU = 0.3
# The smallest face that mien can use is a seventh of this, which the network still finds.
TILE_PIXELS = 448
TILE_STEP = 0.7  # of a tile, so that a face on the edge of one is whole in the next
GALLERY_PIXELS = 384  # shows a face of 54 pixels, so that a tile can be called too small
MAX_ZOOM_A_STEP = 2.3  # a face that is too large for the finer parts' overlap shows in the coarser


def _anchors() -> Array:
    """Cell centres of two grids, in the order of the network's outputs."""
    grids = []
    for cells, per_cell in ((16, 2), (8, 6)):
        centres = (np.arange(cells) + 0.5) * INPUT_PIXELS / cells
        grids.append(np.stack(np.meshgrid(centres, centres), -1).reshape(-1, 2).repeat(per_cell, 0))
    return np.concatenate(grids)


_ANCHORS = _anchors()


def search_areas(picture: Array) -> list[Region]:
    """The whole picture, then nine zoomed parts: the network misses small faces."""
    height, width = picture.shape[:2]
    side = max(width, height)
    zoomed = [
        Region(width * x, height * y, side * 0.45)
        for y in (0.5, 0.25, 0.75)
        for x in (0.5, 0.22, 0.78)
    ]
    return [Region(width / 2, height / 2, side), *zoomed]


def tiles(picture: Array) -> list[Region]:
    """Parts of a picture in which a face may be too small for `search_areas`, middle first."""
    height, width = picture.shape[:2]
    if search_areas(picture)[-1].side <= TILE_PIXELS:
        return []
    return _covering(width, height, TILE_PIXELS)


def gallery_areas(picture: Array) -> list[Region]:
    """Parts that together show every face of a meeting, the parts for large faces first."""
    height, width = picture.shape[:2]
    whole = max(width, height)
    steps = math.ceil(math.log(max(1, whole / GALLERY_PIXELS), MAX_ZOOM_A_STEP))
    sides = np.geomspace(whole, GALLERY_PIXELS, steps + 1).round()
    return [area for side in sides.tolist() for area in _covering(width, height, side)]


def _covering(width: int, height: int, side: float) -> list[Region]:
    def centres(length: int) -> Array:
        spare = max(0, length - side)
        count = 1 + math.ceil(spare / (TILE_STEP * side))
        return np.linspace((length - spare) / 2, (length + spare) / 2, count)

    found = [Region(x, y, side) for x in centres(width) for y in centres(height)]
    return sorted(found, key=lambda tile: math.hypot(tile.x - width / 2, tile.y - height / 2))


def find_faces(
    runner: Runner, picture: Array, area: Region, min_confidence: float = 0.5
) -> list[Region]:
    """A crop for each face within `area`, the largest first."""
    boxes, logits = _detect(runner, picture, area)
    confidence = 1 / (1 + np.exp(-logits[0].clip(-30, 30)))
    ranked = np.argsort(-confidence)[: np.count_nonzero(confidence >= 0.5)]

    offsets = boxes[0, ranked].reshape(-1, 8, 2)  # centre, size, then keypoints from the eyes on
    centre = offsets[:, 0] + _ANCHORS[ranked]
    half = offsets[:, 1] / 2
    to_picture = area.to_picture(INPUT_PIXELS)
    low, high = (
        corner @ to_picture[:, :2].T + to_picture[:, 2] for corner in (centre - half, centre + half)
    )
    candidates = np.stack([low, high, offsets[:, 3] - offsets[:, 2]], 1)
    weights = confidence[ranked]

    faces = []
    while len(weights) and weights[0] >= min_confidence:
        same = _overlap_with_first(candidates[:, 0], candidates[:, 1]) > SAME_FACE_IOU
        same[0] = True
        faces.append(Region.around(*np.average(candidates[same], 0, weights[same])))
        candidates = candidates[~same]
        weights = weights[~same]
    return sorted(faces, key=lambda face: -face.side)


def is_upside_down(runner: Runner, picture: Array, face: Region) -> bool:
    """Whether it is more like a face when turned. The network can take a mouth for the eyes."""
    as_found, turned = (
        _detect(runner, picture, Region(face.x, face.y, 1.3 * face.side, angle))[1].max()
        for angle in (face.angle, face.angle + np.pi)
    )
    return bool(turned > as_found)


def _detect(runner: Runner, picture: Array, area: Region) -> list[Array]:
    view = area.crop(picture, INPUT_PIXELS, cv2.BORDER_CONSTANT)
    return runner.run("face_detector", picture=view[None])


def _overlap_with_first(low: Array, high: Array) -> Array:
    shared = (np.minimum(high, high[0]) - np.maximum(low, low[0])).clip(0).prod(1)
    area = (high - low).prod(1)
    overlap: Array = shared / (area + area[0] - shared).clip(1e-6)
    return overlap
