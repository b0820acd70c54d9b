"""How much each part of a face moves in speech: what the diffusion model's input leaves out."""

import numpy as np

from detector.face.basis import Fit
from detector.measures.filters import JITTER_WIDTH, SYLLABLE_WIDTH, band
from detector.units import Array

BANDS = ((JITTER_WIDTH, 1.5), (1.5, SYLLABLE_WIDTH))
EXPRESSION_GROUPS = (2, 5, 10, 18, 30)  # where the values are cut; one alone would be noisy
UNIT_SECONDS = 4  # the stretch of speech whose variation the front end learns


def motion_of(fit: Fit, speech: Array) -> Array:
    """The log of the energy of each gesture and group of expression values, in each band."""

    def energies(values: Array) -> Array:
        powers = [np.square(band(values, speech, *widths)[speech]).mean(0) for widths in BANDS]
        logs: Array = np.log(np.array(powers) + 1e-10)
        return logs

    groups = [group.mean(1) for group in np.split(energies(fit.expression), EXPRESSION_GROUPS, 1)]
    return np.column_stack([energies(fit.gestures), *groups]).ravel()
