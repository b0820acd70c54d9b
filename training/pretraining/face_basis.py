"""Learns the average face, the expression basis and the face-shape metric."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby

import numpy as np

from common.errors import MienError
from detector.face.basis import POSE_TERMS, Basis, align, frontalise
from detector.face.flame.fit import FlameBasis
from detector.face.flame.model import Flame
from detector.face.geometry import CHIN, FOREHEAD, OUTER_EYE_CORNERS
from detector.units import EXPRESSION_VALUES, LANDMARKS, Array
from training.footage.cache import CachedClip

TEMPLATE_FRAMES_A_CLIP = 20
SHAPE_VALUES = 64
SHAPE_RIDGE = 0.5  # in mean variances: no direction is trusted only because it was seen still


def learn_basis(clips: Iterable[CachedClip], flame: Flame | None = None) -> Basis:
    """Learns the basis. `clips` is read several times, and comes grouped by person."""
    template, rigidity, symmetrise = _learn_template(clips)

    # Sums of each person's covariances, so that each counts once however much they talk.
    motion = between_clips = np.zeros(())
    shapes = []
    for _, own in groupby(clips, key=lambda clip: clip.person):
        own_motion = np.zeros(())
        means = []
        frames = 0
        for clip in own:
            face = frontalise(clip.features.landmarks[clip.speech], template, rigidity)
            own_motion = own_motion + scatter(face)
            means.append(face.mean(0))
            frames += len(face)
        motion = motion + own_motion / frames
        between_clips = between_clips + scatter(np.array(means)) / len(means)
        shapes.append(np.mean(means, 0))

    people = len(shapes)
    to_shape = _shape_map((motion + between_clips) / people, np.array(shapes), symmetrise)
    if flame:
        unscaled = np.eye(EXPRESSION_VALUES, dtype=np.float32)
        return _even_out(FlameBasis(template, rigidity, unscaled, to_shape, flame), clips)
    return Basis(template, rigidity, _expression_map(motion / people, symmetrise), to_shape)


def _even_out(basis: FlameBasis, clips: Iterable[CachedClip]) -> FlameBasis:
    """Gives all values one spread, or the jaw, in radians, would count for nothing."""
    variances = [
        basis.fit(clip.features.landmarks[clip.speech]).expression.var(0) for clip in clips
    ]
    return replace(basis, to_expression=np.diag(np.mean(variances, 0).clip(1e-8) ** -0.5))


def _learn_template(clips: Iterable[CachedClip]) -> tuple[Array, Array, Array]:
    """The average face, how still each landmark stays, and the map to a symmetric face."""
    samples: dict[str, Array] = {}
    for clip in clips:
        spoken = clip.features.landmarks[clip.speech]
        chosen = np.linspace(0, len(spoken) - 1, TEMPLATE_FRAMES_A_CLIP).astype(int)
        samples.setdefault(clip.person, spoken[chosen])
    if len(samples) < 2:
        raise MienError(
            "too_few_people", "Training needs speech from at least two people. Track more footage."
        )

    faces = np.concatenate(list(samples.values()))
    template = faces[0].astype(np.float32)
    rigidity = np.full(LANDMARKS, 1 / LANDMARKS, np.float32)
    for _ in range(5):
        aligned = align(faces, template, rigidity)[0].reshape(len(samples), -1, LANDMARKS, 3)
        template = _turn_to_front(aligned.mean((0, 1)))
        variance = aligned.var(1).sum(2).mean(0)
        rigidity = 1 / (variance + 0.3 * np.median(variance))
        rigidity /= rigidity.sum()

    flip = np.array([-1, 1, 1], np.float32)
    twin = np.linalg.norm(template[:, None] - template * flip, axis=2).argmin(1)
    mirror = np.kron(np.eye(LANDMARKS)[twin].T, np.diag(flip[:2]))
    symmetrise = np.pad((np.eye(2 * LANDMARKS) + mirror) / 2, ((0, POSE_TERMS), (0, 0)))
    return (template + template[twin] * flip) / 2, (rigidity + rigidity[twin]) / 2, symmetrise


def _turn_to_front(face: Array) -> Array:
    left, right = OUTER_EYE_CORNERS
    across = face[right] - face[left]
    forward = np.cross(across, face[CHIN] - face[FOREHEAD])
    axes = np.column_stack([across, np.cross(forward, across), forward])
    centred = face - face.mean(0)
    turned: Array = centred @ (axes / np.linalg.norm(axes, axis=0))
    return turned / np.float32(np.sqrt(np.square(centred).sum() / LANDMARKS))


def _expression_map(motion: Array, symmetrise: Array) -> Array:
    """The main ways in which faces move, once what head pose predicts is taken out."""
    pose = slice(-POSE_TERMS, None)
    without_pose = symmetrise.copy()
    without_pose[pose] = -np.linalg.lstsq(motion[pose, pose], motion[pose] @ symmetrise)[0]
    whiten = whitening(without_pose.T @ motion @ without_pose)[:, :EXPRESSION_VALUES]
    to_expression: Array = without_pose @ whiten
    return to_expression.astype(np.float32)


def _shape_map(within_person: Array, shapes: Array, symmetrise: Array) -> Array:
    """Plays down whatever changes within one person: expression, pose, mirroring, compression."""
    steady = symmetrise @ whitening(symmetrise.T @ within_person @ symmetrise, SHAPE_RIDGE)
    spread = (shapes - shapes.mean(0)) @ steady
    main = np.linalg.svd(spread, full_matrices=False)[2][:SHAPE_VALUES].T
    stranger_distance = np.sqrt(2 * np.square(spread @ main).sum(1).mean())
    to_shape: Array = steady @ main / stranger_distance
    return to_shape.astype(np.float32)


def scatter(rows: Array) -> Array:
    centred = rows - rows.mean(0, dtype=np.float64)
    total: Array = centred.T @ centred
    return total


def whitening(covariance: Array, ridge: float = 0.0) -> Array:
    """The map that whitens, largest variances first. `ridge` is in mean variances."""
    variances, directions = np.linalg.eigh(covariance)
    whiten: Array = directions / np.sqrt((variances + ridge * variances.mean()).clip(1e-12))
    return whiten[:, ::-1]
