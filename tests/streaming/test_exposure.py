import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streaming.features.exposure import GAIN_STEP, WANTED_CONTRAST, Exposure

PATTERN = np.resize([1, -1], (32, 32, 3))


def face(brightness, contrast):
    return (brightness + contrast * PATTERN).round().astype(np.uint8)


def film(exposure, picture, frames=30):
    """The last corrected picture, and the brightness and contrast that it is traced back to."""
    for _ in range(frames):
        corrected = exposure.correct(picture)
        found = exposure.follow(corrected.mean(), corrected.std())
    return corrected, found


@given(st.integers(40, 200), st.integers(5, 40))
def test_any_face_settles_near_the_wanted_contrast_or_keeps_its_own(brightness, contrast):
    picture = face(brightness, contrast)
    corrected, found = film(Exposure(), picture)
    assert corrected.std() > WANTED_CONTRAST / GAIN_STEP - 0.5
    assert found == pytest.approx((brightness, contrast), abs=1)
    assert contrast < WANTED_CONTRAST or corrected is picture


def test_the_gain_holds_still_while_the_light_wavers_and_goes_when_it_returns():
    exposure = Exposure()
    settled, _ = film(exposure, face(60, 10))
    film(exposure, face(60, 11))
    assert np.array_equal(exposure.correct(face(60, 10)), settled)
    lit = face(90, 30)
    assert film(exposure, lit)[0] is lit
