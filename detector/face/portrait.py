"""Reads the face of an ID portrait, or of a photo of a whole ID card."""

import cv2
import numpy as np

from common.errors import MienError
from detector.face.closeups import encode_face, has_face_encoder, sharpness
from detector.face.finder import find_faces, is_upside_down, search_areas
from detector.face.geometry import OUTER_EYE_CORNERS, degrees_from_frontal
from detector.face.regions import Region
from detector.face.tracker import FaceTracker
from detector.runtime import Runner
from detector.units import Array

SEARCH_PIXELS = 640
WORKING_PIXELS = 256  # across a face's region
MIN_CONFIDENCE = 0.7
GHOST_SIZE = 0.8  # many cards repeat the portrait, smaller than this
# A portrait worse than these would make a stranger of its owner.
MIN_EYE_PIXELS = 30  # between the outer corners
MAX_DEGREES_FROM_FRONTAL = 35
MIN_SHARPNESS = -3.5


def require_face_encoder(runner: Runner) -> None:
    if not has_face_encoder(runner):
        raise MienError(
            "check_unavailable",
            "A portrait needs the face_match model, which is not installed. Run `mien models "
            "fetch --face-match`, and restart the server.",
        )


def embed_portrait(runner: Runner, picture_rgb: Array) -> Array:
    """The embedding of the one main face, float32 [128]."""
    require_face_encoder(runner)
    faces = _faces_in(runner, picture_rgb)
    if not faces:
        raise _bad("No face was found in the portrait")
    main, *others = faces
    if any(other.side > GHOST_SIZE * main.side and not other.overlaps(main) for other in others):
        raise _bad("The portrait shows more than one face")

    scale = min(1.0, WORKING_PIXELS / main.side)
    picture = _resized(picture_rgb, scale)
    if is_upside_down(runner, picture, main.scaled(scale)):
        raise _bad("The portrait is upside down")
    face = FaceTracker(runner).settle_on(picture, main.scaled(scale))
    if face is None:
        raise _bad("The face in the portrait cannot be made out")
    left, right = face.landmarks[list(OUTER_EYE_CORNERS)]
    if np.linalg.norm(right - left) < MIN_EYE_PIXELS:
        raise _bad("The face in the portrait is too small")
    if degrees_from_frontal(face.landmarks) > MAX_DEGREES_FROM_FRONTAL:
        raise _bad("The face in the portrait is turned away")
    if sharpness(picture, face.landmarks) < MIN_SHARPNESS:
        raise _bad("The portrait is blurred")
    return encode_face(runner, picture, face.landmarks)


def _faces_in(runner: Runner, picture: Array) -> list[Region]:
    """The faces, largest first. One face may be listed several times."""
    scale = min(1.0, SEARCH_PIXELS / max(picture.shape[:2]))
    small = _resized(picture, scale)
    whole, *zoomed = search_areas(small)
    wider = Region(whole.x, whole.y, 1.6 * whole.side)  # a tight portrait's face is too large
    faces = (
        face.scaled(1 / scale)
        for area in (wider, whole, *zoomed)
        for face in find_faces(runner, small, area, MIN_CONFIDENCE)
    )
    return sorted(faces, key=lambda face: -face.side)


def _resized(picture: Array, scale: float) -> Array:
    height, width = (max(1, round(side * scale)) for side in picture.shape[:2])
    return cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA)


def _bad(cause: str) -> MienError:
    return MienError(
        "bad_portrait", f"{cause}. Use a sharp, upright picture of the card or of its photo alone."
    )
