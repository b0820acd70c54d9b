"""The expression fitter: from landmarks to one face shape, and 53 expression values a frame."""

from dataclasses import dataclass

import numpy as np

from detector.units import Array

POSE_TERMS = 3
ALL_FRAMES = slice(None)

# An axis (0 is x), and each landmark's sign. A mirror image gives the same values, or negatives.
_GESTURES: dict[str, tuple[int, dict[int, int]]] = {
    "mouth opening": (1, {14: 1, 13: -1}),
    "mouth width": (0, {291: 1, 61: -1}),
    "chin": (1, {152: 1}),
    "upper lip": (1, {0: 1}),
    "lower lip": (1, {17: 1}),
    "lower lip, sideways": (0, {14: 1}),
    "lip thickness": (1, {13: 1, 0: -1, 17: 1, 14: -1}),
    "mouth corners": (1, {61: 1, 291: 1}),
    "cheeks": (1, {205: 1, 425: 1}),
    "eyelids": (1, {145: 1, 159: -1, 374: 1, 386: -1}),
    "brows": (1, {105: 1, 334: 1}),
}


@dataclass(frozen=True)
class Fit:
    expression: Array  # [T,53], about the face's mean over the chosen frames; zeros in the others
    gestures: Array  # [T,11], likewise
    shape: Array  # that mean; the average face is zero, and two strangers are about 1 apart


@dataclass(frozen=True)
class Basis:
    """Linear maps to expression and shape. They are symmetric, so a mirror image fits the same."""

    template: Array  # [468,3]: the average face, seen from the front
    rigidity: Array  # [468]: each landmark's weight in the head's pose; they sum to one
    to_expression: Array  # [939,53], from what `frontalise` gives
    to_shape: Array  # [939,S]

    def fit(self, landmarks: Array, chosen: Array | slice = ALL_FRAMES) -> Fit:
        frames = frontalise(landmarks[chosen], self.template, self.rigidity)
        mean = frames.mean(0)
        moves = np.zeros((len(landmarks), len(mean)), np.float32)
        moves[chosen] = frames - mean
        expression = self._values(landmarks, chosen, moves) @ self.to_expression
        return Fit(expression, gestures(moves), mean @ self.to_shape)

    def shape(self, landmarks: Array) -> Array:
        """A fit's shape, without the cost of its expression."""
        shape: Array = frontalise(landmarks, self.template, self.rigidity).mean(0) @ self.to_shape
        return shape

    def flame_shape(self, landmarks: Array) -> Array | None:
        """The FLAME shape that `holding` takes. A linear basis has none."""
        return None

    def holding(self, flame_shape: Array | None) -> "Basis":
        """The basis for one person, whose FLAME shape is held fixed."""
        return self

    def _values(self, landmarks: Array, chosen: Array | slice, moves: Array) -> Array:
        """What `to_expression` takes."""
        return moves


def align(landmarks: Array, template: Array, rigidity: Array) -> tuple[Array, Array]:
    """Moves, turns and scales each frame onto the template. Gives the result and the rotations."""
    points = landmarks.astype(np.float32)
    points -= (rigidity @ points)[:, None]
    centre = rigidity @ template
    weighted = (template - centre) * rigidity[:, None]
    left, strengths, right = np.linalg.svd(points.transpose(0, 2, 1) @ weighted)
    rotation = left @ right
    scale = (weighted * (template - centre)).sum() / strengths.sum(1)
    return points @ (rotation * scale[:, None, None]) + centre, rotation


def frontalise(landmarks: Array, template: Array, rigidity: Array) -> Array:
    """For each frame, the aligned x and y less the template's, then three terms of head pose.

    The tracker's depth is a guess, so some pose survives alignment. The terms let a linear map
    take it out.
    """
    aligned, rotation = align(landmarks, template, rigidity)
    yaw = rotation[:, 2, 0]  # where the camera is, as the face sees it
    pitch = rotation[:, 2, 1]
    offsets = (aligned - template)[..., :2].reshape(len(aligned), -1)
    return np.column_stack([offsets, yaw**2, pitch, pitch**2])


def gestures(frames: Array) -> Array:
    """Plain movements of a face [T,11], as sums of the coordinates that `frontalise` gives."""
    return np.column_stack(
        [
            sum(sign * frames[:, 2 * landmark + axis] for landmark, sign in signs.items())
            for axis, signs in _GESTURES.values()
        ]
    )
