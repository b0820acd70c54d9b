"""Finds the parts of some footage that look unlike the rest, wherever its files begin and end.

Such a part may be another person, a forgery, or the same person on another day.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from detector.checks.face_match import Faces
from detector.checks.mouth_texture import Mouths
from detector.face.basis import Basis
from detector.features import Features
from detector.measures.speech import speech_frames
from detector.units import FPS, Array

MOMENT_FRAMES = FPS // 2  # of speech: short enough to fall within one person's turn
MIN_MOMENTS = 4  # of a part that is not a whole file
MOUTH_WEIGHT = 1.2  # so that two strangers' mouths differ about as much as their shapes do
# Between two groups of moments. One recording of one person seldom falls this far apart.
ODD_LOOKS = 0.7
ODD_SHAPE = 0.55
ODD_FACE = 0.42
MAX_PARTS = 8
MAX_ROUNDS = 20

Part = dict[int, Array]  # for each clip that it is in, by number, the frames of its speech


@dataclass(frozen=True)
class _Moments:
    clip: Array  # [N]: the number of each one's clip
    frames: list[Array]
    views: list[Array]  # each [N,D], scaled so that a distance over one is odd


def split_off_odd_parts(clips: Sequence[Features], basis: Basis) -> tuple[Part, list[Part]]:
    """Divides the speech into a main part and the odd ones. At least one clip must hold some."""
    moments = _moments_of(clips, basis)
    main = np.arange(len(moments.clip))
    odd: list[Array] = []
    while len(odd) < MAX_PARTS:
        groups = (_oddest(view[main], moments.clip[main]) for view in moments.views)
        if (found := next((group for group in groups if group.any()), None)) is None:
            break
        odd.append(main[found])
        main = main[~found]
    return _part(moments, main), [_part(moments, chosen) for chosen in odd]


def unit_layers(mouths: Array) -> Array:
    """The mouth encoder's output, with each layer scaled to a length of one."""
    scaled: Array = mouths / np.linalg.norm(mouths, axis=-1, keepdims=True)
    return scaled


def _moments_of(clips: Sequence[Features], basis: Basis) -> _Moments:
    numbers: list[int] = []
    frames: list[Array] = []
    shapes: list[Array] = []
    mouths: list[Array] = []
    faces: list[Array] = []
    for number, clip in enumerate(clips):
        if not len(spoken := np.flatnonzero(speech_frames(clip))):
            continue
        own = np.array_split(spoken, max(1, len(spoken) // MOMENT_FRAMES))
        numbers += [number] * len(own)
        frames += own
        shapes += [basis.shape(clip.landmarks[moment]) for moment in own]
        mouths += [*unit_layers(_nearest(clip, Mouths.rows(clip), own)).reshape(len(own), -1)]
        faces += [*_nearest(clip, Faces.rows(clip), own)]
    looks = np.hstack([shapes, MOUTH_WEIGHT * _without_gaps(mouths)])
    # Mouths and faces are seen once a second at most, so the shortest turns show only in shapes.
    views = [looks / ODD_LOOKS, np.array(shapes) / ODD_SHAPE, _without_gaps(faces) / ODD_FACE]
    return _Moments(np.array(numbers), frames, views)


def _nearest(clip: Features, closeups: Array, moments: Sequence[Array]) -> Array:
    """Of a clip's mouths or faces, the one encoded closest to each moment. NaN if it has none."""
    encoded = np.flatnonzero(closeups.any(tuple(range(1, closeups.ndim))))
    if not len(encoded):
        return np.full((len(moments), *closeups.shape[1:]), np.nan, np.float32)
    seen_at = np.flatnonzero(clip.has_mouth)[encoded]
    nearest = np.searchsorted((seen_at[:-1] + seen_at[1:]) / 2, [x.mean() for x in moments])
    found: Array = closeups[encoded[nearest]].astype(np.float32)
    return found


def _without_gaps(rows: Sequence[Array]) -> Array:
    """What was not seen is taken to be usual."""
    values = np.ma.masked_invalid(rows)
    filled: Array = (values - values.mean(0)).filled(0)
    return filled


def _oddest(points: Array, clip: Array) -> Array:
    """Marks the group of moments that is furthest from the larger rest, or none if none is odd."""
    oddest = np.zeros(len(points), bool)
    widest = 1.0
    total = points.sum(0)
    for side in (*(clip == number for number in np.unique(clip)), *_clusters(points)):
        group = side if side.mean() <= 0.5 else ~side
        if group.any():
            inside = points[group].sum(0)
            gap = np.linalg.norm(inside / group.sum() - (total - inside) / (~group).sum())
            if gap > widest:
                oddest = group
                widest = float(gap)
    return oddest


def _clusters(points: Array) -> list[Array]:
    """Two ways to divide the moments.

    One grows from the oddest run, and finds a brief visitor. The other grows from the main
    direction in which the moments differ, and finds people who take turns.
    """
    if len(points) < 2 * MIN_MOMENTS:
        return []
    centred = points - points.mean(0)
    sums = np.cumsum(np.pad(centred, ((1, 0), (0, 0))), 0)
    first = np.linalg.norm(sums[MIN_MOMENTS:] - sums[:-MIN_MOMENTS], axis=1).argmax()
    in_run = np.isin(np.arange(len(points)), np.arange(first, first + MIN_MOMENTS))
    on_one_side = np.linalg.svd(centred, full_matrices=False)[0][:, 0] > 0
    groups = (_two_means(centred, start) for start in (in_run, on_one_side))
    return [group for group in groups if min(group.sum(), (~group).sum()) >= MIN_MOMENTS]


def _two_means(points: Array, group: Array) -> Array:
    """Moves each point to the nearer side. A lone one follows its neighbours in time."""
    for _ in range(MAX_ROUNDS):
        if group.all() or not group.any():
            break
        inside = points[group].mean(0)
        outside = points[~group].mean(0)
        is_nearer = (points - (inside + outside) / 2) @ (inside - outside) > 0
        group = np.convolve(np.pad(is_nearer, 1, "edge"), np.ones(3), "valid") >= 2
    return group


def _part(moments: _Moments, chosen: Array) -> Part:
    clips = moments.clip[chosen]
    return {
        int(number): np.concatenate([moments.frames[x] for x in chosen[clips == number]])
        for number in np.unique(clips)
    }
