"""Crops of a face: the mouth for its texture, the eyes for blur, the whole to recognise it."""

import math

import cv2
import numpy as np

from detector.face.geometry import INNER_LIPS, MOUTH_CORNERS, OUTER_EYE_CORNERS
from detector.face.regions import Region
from detector.runtime import Runner
from detector.units import FACE_PIXELS, FACE_VALUES, MOUTH_PIXELS, Array

SIDE = 1.5  # over the distance between the eyes' outer corners: from the nose to below the chin
EYES = slice(40, 68), slice(14, 98)  # in a crop that is centred on them
FINE = (0.8, 1.6)  # each a band, between Gaussians of these widths
COARSE = (3.2, 6.4)
# Where dlib puts the corners of the eyes and the base of the nose, in a unit square, as x + yi.
CHIP_LANDMARKS = {
    263: 0.8596 + 0.2135j,
    362: 0.6461 + 0.2290j,
    33: 0.1206 + 0.2137j,
    133: 0.3341 + 0.2291j,
    2: 0.4901 + 0.6278j,
}
CHIP_PADDING = 0.25


def crop_mouth(picture: Array, landmarks: Array) -> Array:
    """The mouth encoder's input. `landmarks` are in the picture's pixels."""
    return _crop(picture, landmarks, [*MOUTH_CORNERS, *INNER_LIPS])


def has_face_encoder(runner: Runner) -> bool:
    blank = np.zeros((1, FACE_PIXELS, FACE_PIXELS, 3), np.uint8)
    return bool(runner.run("face_encoder", chip=blank))


def encode_face(runner: Runner, picture: Array, landmarks: Array) -> Array:
    """The face's embedding, float32 [128]. Zeros where the face encoder is not installed."""
    wanted = (np.array(list(CHIP_LANDMARKS.values())) - (0.5 + 0.5j)) / (1 + 2 * CHIP_PADDING)
    found = landmarks[list(CHIP_LANDMARKS), :2] @ np.array([1, 1j])
    turn, centre = np.polyfit(wanted, found, 1)  # in complex numbers, a line is a similarity
    region = Region(centre.real, centre.imag, abs(turn), float(np.angle(turn)))
    outputs = runner.run("face_encoder", chip=_shrunk(picture, region, FACE_PIXELS)[None])
    return outputs[0][0] if outputs else np.zeros(FACE_VALUES, np.float32)


def sharpness(picture: Array, landmarks: Array) -> float:
    """The log of fine over coarse contrast. A forged mouth is often soft, so it is left out."""
    crop = _crop(picture, landmarks, [*OUTER_EYE_CORNERS])
    grey = cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY).astype(np.float32)

    def contrast(band: tuple[float, float]) -> float:
        first, second = (cv2.GaussianBlur(grey, (0, 0), width)[EYES] for width in band)
        return math.log(np.square(first - second).mean() + 1e-3)

    return contrast(FINE) - contrast(COARSE)


def detail(landmarks: Array, radii: Array) -> float:
    """The share of a crop's side that real pixels fill. `landmarks` are in units of `radii`."""
    left, right = OUTER_EYE_CORNERS
    eyes = np.linalg.norm(landmarks[:, right] - landmarks[:, left], axis=1) * radii
    return min(1.0, SIDE * float(np.median(eyes)) / MOUTH_PIXELS)


def _crop(picture: Array, landmarks: Array, around: list[int]) -> Array:
    left, right = OUTER_EYE_CORNERS
    eye_line = landmarks[right] - landmarks[left]
    x, y = landmarks[around, :2].mean(0)
    side = SIDE * float(np.linalg.norm(eye_line))
    region = Region(float(x), float(y), side, math.atan2(eye_line[1], eye_line[0]))
    return _shrunk(picture, region, MOUTH_PIXELS)


def _shrunk(picture: Array, region: Region, pixels: int) -> Array:
    """Crops by averaging, as sampling a large face would turn its detail into noise."""
    large = region.crop(picture, pixels * math.ceil(region.side / pixels))
    return cv2.resize(large, (pixels, pixels), interpolation=cv2.INTER_AREA)
