"""Fits FLAME to landmarks by Gauss-Newton steps, on all frames at once.

Expression, head rotation and size move the landmarks in nearly the same way in every frame, so
one matrix solves for them. That leaves each frame four unknowns: the jaw, and how far the tracker
flattened the face. The misfit is always that of the exact skinning.
"""

from dataclasses import dataclass, replace

import numpy as np

from detector.face.basis import Basis, align
from detector.face.flame.model import (
    EXPRESSION,
    EXPRESSION_DIRECTIONS,
    IDENTITY,
    SHAPE,
    SHAPE_DIRECTIONS,
    TURNS,
    Flame,
    rotation_matrices,
)
from detector.units import Array

FROM_TRACKER = np.array([1, -1, -1], np.float32)  # whose y points down, and z away
# In radii of the landmarks, so about half a millimetre. The tracker's depth is a guess.
NOISE = np.array([[0.012], [0.012], [0.04]], np.float32)
# FLAME's own values spread by 1. Its expressions can open the mouth too, and it is the jaw's
# wider spread that gives an opening to the jaw.
SPREADS = np.array([0.25, 0.05, 0.05, 0.2], np.float32)  # the jaw in radians; the log of depth
LIMITS = 5 * SPREADS  # reached only by landmarks that are no face
SHAPE_FRAMES = 100
INDEPENDENT_FRAMES = 10  # what a clip is worth against the shape's prior: its errors persist
SHAPE_STEPS = 10
FRAME_STEPS = 4
CHUNK_FRAMES = 256


@dataclass(frozen=True)
class FlameParameters:
    shape: Array  # [100]
    expression: Array  # [T,50]
    jaw: Array  # [T,3]: axis times angle; positive x opens the mouth


def fit_shape(flame: Flame, landmarks: Array) -> Array:
    """The one shape that suits all these frames, whatever their expressions."""
    sample = landmarks[:: -(-len(landmarks) // SHAPE_FRAMES)]
    fitting = _Fitting(flame, sample, np.zeros(SHAPE_DIRECTIONS, np.float32))
    for _ in range(SHAPE_STEPS):
        fitting.step(with_shape=True)
    return fitting.shape


def fit_frames(flame: Flame, landmarks: Array, shape: Array) -> FlameParameters:
    """Fits each frame, given the shape. Its values depend on that frame alone."""
    parts = []
    for start in range(0, len(landmarks), CHUNK_FRAMES):
        fitting = _Fitting(flame, landmarks[start : start + CHUNK_FRAMES], shape)
        for _ in range(FRAME_STEPS):
            fitting.step()
        parts.append((fitting.expression, fitting.own[:, :3]))
    return FlameParameters(shape, *map(np.concatenate, zip(*parts, strict=True)))


class _Fitting:
    """The values so far. Misfits and slopes are flat, in the face's axes and in units of noise."""

    def __init__(self, flame: Flame, landmarks: Array, shape: Array) -> None:
        self._flame = flame
        self._precision = 1 / (NOISE * flame.size)
        self._set_shape(shape)

        seen = landmarks[:, flame.landmarks] * FROM_TRACKER
        face = self._neutral[0].T
        aligned, rotation = align(seen, face, np.full(len(face), 1 / len(face), np.float32))
        self._seen = rotation @ aligned.mT  # centred and sized, in the camera's axes
        self._size = np.ones((len(seen), 1, 1), np.float32)
        self._to_face = rotation.mT
        self.expression = np.zeros((len(seen), EXPRESSION_DIRECTIONS), np.float32)
        self.own = np.zeros((len(seen), len(SPREADS)), np.float32)

    def step(self, with_shape: bool = False) -> None:
        misfit, slopes = self._linearise()
        # Of each frame's own slopes, only what the shared ones cannot mimic tells anything.
        distinct = self._unexplained(slopes)
        covariance = np.linalg.inv(distinct @ slopes.mT + np.diag(SPREADS**-2))
        own_step = covariance @ (distinct @ misfit.mT - (self.own / SPREADS**2)[..., None])
        if with_shape:
            shape_step, shape_slopes = self._shape_step(misfit, slopes, covariance, own_step)
            misfit -= shape_step @ shape_slopes
            own_step -= covariance @ (distinct @ (shape_step @ shape_slopes))[..., None]

        shared = (misfit - own_step.mT @ slopes)[:, 0] @ self._solve_shared
        self.expression, turn, growth = np.split(shared, [-4, -1], 1)
        self.own = (self.own + own_step[..., 0]).clip(-LIMITS, LIMITS)
        self._to_face = rotation_matrices(-turn) @ self._to_face
        self._size *= np.exp(-growth.clip(-0.5, 0.5))[..., None]
        if with_shape:
            self._set_shape(self.shape + shape_step)

    def _set_shape(self, shape: Array) -> None:
        self.shape = shape
        self._neutral = self._flame.neutral(shape)
        face = self._neutral[0]
        moves = self._flame.tables[EXPRESSION, 0], TURNS @ face, face[None]
        self._shared = self._weigh(np.concatenate(moves))
        prior = np.diag(np.arange(len(self._shared)) < EXPRESSION_DIRECTIONS)
        normal = self._shared @ self._shared.T.astype(float) + prior
        self._solve_shared = (np.linalg.inv(normal) @ self._shared).T.astype(np.float32)

    def _linearise(self) -> tuple[Array, Array]:
        """What is left once all but the expression is accounted for, and each frame's slopes."""
        posed, jaw_slopes = self._flame.pose(self._neutral, self.expression, self.own[:, :3])
        deepen = np.exp(self.own[:, None, 3:] * IDENTITY[2])
        seen = (self._size * self._to_face * deepen) @ self._seen
        # From the model's depth: by the tracker's own, flattening would pay as it hides noise.
        forwards = self._to_face[..., 2:]
        depth_slope = -(forwards @ forwards.mT) @ posed
        slopes = self._weigh(np.concatenate([jaw_slopes, depth_slope[:, None]], 1))
        expressed = self.expression @ self._shared[:EXPRESSION_DIRECTIONS]
        return (self._weigh(seen - posed) + expressed)[:, None], slopes

    def _shape_step(
        self, misfit: Array, slopes: Array, covariance: Array, own_step: Array
    ) -> tuple[Array, Array]:
        """A step of the shape, allowing for each frame's response (a Schur complement)."""
        rest, lever = self._flame.tables[SHAPE].swapaxes(0, 1)
        usual_bend = rotation_matrices(self.own[:, :3].mean(0)) - IDENTITY
        shape_slopes = self._weigh(rest + usual_bend @ lever)
        distinct = self._unexplained(shape_slopes)
        coupling = np.tensordot(slopes, distinct.T, 1)
        answered = np.tensordot(coupling, covariance @ coupling, ((0, 1), (0, 1))) / len(misfit)
        normal = distinct @ shape_slopes.T - answered + np.eye(len(rest)) / INDEPENDENT_FRAMES
        left = (misfit - own_step.mT @ slopes).mean((0, 1))
        pull = distinct @ left - self.shape / INDEPENDENT_FRAMES
        return np.linalg.solve(normal, pull).astype(np.float32), shape_slopes

    def _unexplained(self, slopes: Array) -> Array:
        rows = slopes.reshape(-1, slopes.shape[-1])
        left: Array = rows - rows @ self._solve_shared @ self._shared
        return left.reshape(slopes.shape)

    def _weigh(self, points: Array) -> Array:
        weighed: Array = points * self._precision
        return weighed.reshape(*points.shape[:-2], -1)


@dataclass(frozen=True)
class FlameBasis(Basis):
    """The expression fitter with FLAME's jaw and expression as its 53 values.

    `to_expression` is [53,53], and only evens out the values' spreads.
    Face shape and gestures are measured as on the learned basis, so their thresholds hold. They
    need the cheeks and the chin, where FLAME's embedding has no landmark.
    """

    flame: Flame
    held_shape: Array | None = None  # without it, each clip gets a shape of its own

    def parameters(self, landmarks: Array) -> FlameParameters:
        shape = self.flame_shape(landmarks) if self.held_shape is None else self.held_shape
        return fit_frames(self.flame, landmarks, shape)

    def flame_shape(self, landmarks: Array) -> Array:
        return fit_shape(self.flame, landmarks)

    def holding(self, flame_shape: Array | None) -> "FlameBasis":
        return replace(self, held_shape=flame_shape)

    def _values(self, landmarks: Array, chosen: Array | slice, moves: Array) -> Array:
        fitted = self.parameters(landmarks[chosen])
        spoken = np.hstack([fitted.jaw, fitted.expression])  # like any basis, the strongest first
        values = np.zeros((len(landmarks), spoken.shape[1]), np.float32)
        values[chosen] = spoken - spoken.mean(0)
        return values
