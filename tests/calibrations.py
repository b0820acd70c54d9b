"""A calibration for a test's own checkpoint, without the minutes that a refit takes."""

from dataclasses import replace

from detector.calibration_file import CalibrationFile
from detector.checkpoint import Checkpoint


def write_calibration_for(weights, path):
    replace(CalibrationFile.load(), checkpoint=Checkpoint.load(weights).id).save(path)
    return path
