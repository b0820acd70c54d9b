"""How a face moved from frame to frame: the same in every copy of a recording, and in no other.

It rests on the landmarks alone, so it outlives a change of checkpoint. It holds no face shape.
"""

import numpy as np

from detector.face.geometry import CHIN, FOREHEAD, INNER_LIPS, MOUTH_CORNERS, OUTER_EYE_CORNERS
from detector.features import Features
from detector.units import Array

COLUMNS = 10
SIDEWAYS = 7  # a mirror changes the sign of the columns from this one on, and nothing else

_EYELIDS = ((159, 145), (386, 374))
_BROWS = ((105, 33), (105, 133), (334, 263), (334, 362))
_FOREHEAD_AND_NOSE = [10, 151, 9, 8, 168, 6, 197, 195, 5, 4, 33, 133, 263, 362]


def fingerprint(features: Features) -> Array:
    """float16 [T,10]: each measure's change since the frame before, or zeros without a face.

    They are the mouth's opening and width, the eyelids and the brows; the head's height, pitch and
    size; and its sideways place, yaw and roll.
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
    face = [gap(INNER_LIPS), gap(MOUTH_CORNERS), gap(*_EYELIDS), gap(*_BROWS)] / eyes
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
