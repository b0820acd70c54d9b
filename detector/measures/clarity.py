"""How far a poor picture can be believed. Blur moves landmarks and looks like a forgery."""

import numpy as np

from detector.face.closeups import sharpness
from detector.features import Extractor, Features, RawSecond

SHARP_ENOUGH = -1.5  # some faces have finer detail than others, and no call has to match that
USUAL_SHARPNESS = -2.6  # stands in for an enrolment's. It is low, as the camera is unknown
# Lost sharpness. A Gaussian of 1.5 pixels costs a face 150 pixels wide about 0.8.
HARMLESS_TO_BLINDING = (0.5, 1.5)
# Of `closeups.detail`. Compression ruins a small face, and its blocks pass for sharpness.
NO_TO_ENOUGH_DETAIL = (0.4, 0.8)


class Sharpness(Extractor):
    """The sharpness of the eyes."""

    name = "sharpness"
    shape = ()
    dtype = np.float32

    def extract(self, second: RawSecond) -> list[float]:
        return [sharpness(*still) for still in second.stills]


def is_small(detail: float) -> bool:
    """Whether a face has too few pixels to be believed in full."""
    return detail < NO_TO_ENOUGH_DETAIL[1]


def clarity(window: Features, enrolled: float, detail: float) -> float:
    """From 1, as clear as the enrolment, to 0."""
    seen = Sharpness.rows(window)
    lost = min(enrolled, SHARP_ENOUGH) - seen.mean() if len(seen) else 0
    by_blur = np.interp(lost, HARMLESS_TO_BLINDING, (1, 0))
    return float(min(by_blur, np.interp(detail, NO_TO_ENOUGH_DETAIL, (0, 1))))
