"""Calibrations that other versions wrote."""

import json
from dataclasses import replace

import numpy as np
import pytest
from safetensors import numpy as safetensors

from common.errors import MienError
from detector.calibration.file import FOR_USE, CalibrationFile
from detector.calibration.fusion import fuse
from detector.measures.cues import GROUPS
from detector.units import MOUTH_SHAPE

SHIPPED = CalibrationFile.load()
WEIGHTS = {
    "checks": {
        "talking_identity": {"slopes": [-7.8, -2.6], "bias": 3.1},
        "face_shape": {"slopes": [-20.2], "bias": 13.2},
        "mouth_texture": {"slopes": [-13.0], "bias": 2.3},
        "lip_sync": {"slopes": [-19.0], "bias": 7.7},
    },
    "threats": {
        "impostor": {"slopes": [1.0, 1.1], "bias": 0.7},
        "forgery": {"slopes": [0.7, 0.9, 0.2], "bias": -0.6},
    },
    "severity": 1.35,
}


@pytest.mark.parametrize("checkpoint", [SHIPPED.checkpoint, "another"])
def test_one_of_49e4863_keeps_its_fit_and_gains_generated_face(tmp_path, checkpoint):
    fits = {"all": WEIGHTS, "without fold 0": {**WEIGHTS, "severity": 0.5}}
    contents = {"checkpoint": checkpoint, "false_alarms": 0.02, "folds": {"a": 0}, "weights": fits}
    probes = np.random.default_rng(0).random((2, *MOUTH_SHAPE), np.float32)
    arrays = {"probes": probes, "mouth_variation": np.zeros((3, 384, 384), np.float16)}
    safetensors.save_file(arrays, tmp_path / "old", {"calibration": json.dumps(contents)})

    opened = CalibrationFile.load(tmp_path / "old")
    weights = opened.calibration.weights
    probe = opened.calibration.face_probe
    assert (opened.checkpoint, opened.false_alarms, opened.folds) == (checkpoint, 0.02, {"a": 0})
    assert (weights.severity, opened.leaving_out(0, None).weights.severity) == (1.35, 0.5)
    assert weights.model_dump()["checks"].items() >= WEIGHTS["checks"].items()
    assert np.array_equal(opened.leaving_out(0, None).mouth_probe, probes[1])
    assert weights.threats["forgery"].log_odds({"mouth_texture": 2}) == pytest.approx(1.2)

    owner = dict.fromkeys(weights.checks, 3.0)
    assert fuse(owner, weights) > 1 > 0 > fuse({**owner, "generated_face": -1}, weights)
    assert np.array_equal(probe.weights, SHIPPED.calibration.face_probe.weights)
    assert probe.slopes[GROUPS["timing"]].any() == (checkpoint == SHIPPED.checkpoint)


def test_one_fitted_on_other_cues_is_refused_before_any_call(tmp_path):
    probe = SHIPPED.calibration.face_probe
    fit = replace(SHIPPED.calibration, face_probe=replace(probe, examples=probe.examples[:, :9]))
    replace(SHIPPED, fits={FOR_USE: fit}).save(tmp_path / "other")
    with pytest.raises(MienError, match="not a calibration for this mien"):
        CalibrationFile.load(tmp_path / "other")
