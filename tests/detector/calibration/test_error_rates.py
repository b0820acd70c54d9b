import shutil

from detector.calibration.file import SHIPPED_CALIBRATION, error_rates_of, path_beside


def test_the_shipped_calibration_has_its_error_rates():
    rows = error_rates_of(SHIPPED_CALIBRATION).rows
    assert rows and all(x.count == x.genuine + x.inconclusive + x.suspect for x in rows)


def test_error_rates_hold_for_the_measured_file_alone(tmp_path):
    copy = shutil.copy(SHIPPED_CALIBRATION, tmp_path / "mine.safetensors")
    assert error_rates_of(copy) is None
    shutil.copy(path_beside(SHIPPED_CALIBRATION), path_beside(copy))
    assert error_rates_of(copy) == error_rates_of(SHIPPED_CALIBRATION)
    copy.write_bytes(copy.read_bytes() + b" ")
    assert error_rates_of(copy) is None
