"""A calibration on disk, with what a refit needs, and its error rates in a file beside it."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import starmap
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors import numpy as safetensors

from common.errors import MienError
from common.files import digest_of, write_whole
from detector.calibration.fusion import Calibration, Weights
from detector.measures.flow_cues import FLOW_CUES
from detector.measures.probe import Probe
from detector.measures.shape_metric import ShapeMetric
from detector.units import Array

SHIPPED_CALIBRATION = Path(__file__).parents[1] / "weights" / "calibration.safetensors"
FOR_USE = "all"
_FIRST_THREATS = {
    "impostor": ("talking_identity", "face_shape"),
    "forgery": ("talking_identity", "mouth_texture", "lip_sync"),
}


class _Contents(BaseModel):
    checkpoint: str
    false_alarms: float
    folds: dict[str, int]
    weights: dict[str, Weights]


@dataclass(frozen=True, repr=False)
class CalibrationFile:
    checkpoint: str  # the id of the one that it was fitted with
    false_alarms: float  # the share of owners' calls that it was set to call suspect, at most
    folds: dict[str, int]  # each person's fold, by the digest of a video of theirs
    fits: dict[str, Calibration]  # FOR_USE, and one for each `fit_name`

    @property
    def calibration(self) -> Calibration:
        return self.fits[FOR_USE]

    def fold_of(self, videos: Iterable[Path]) -> int | None:
        """None for a person who was not in the fit."""
        return next((self.folds[x] for x in map(digest_of, videos) if x in self.folds), None)

    def leaving_out(self, fold: int | None, family: str | None) -> Calibration:
        """The fit that saw neither this fold of people nor this family of generators."""
        if fold is None or fold not in self.folds.values():
            return self.calibration
        return self.fits.get(fit_name(fold, family)) or self.fits[fit_name(fold, None)]

    def for_checkpoint(self, checkpoint: str) -> "CalibrationFile":
        """What can be kept of it, as the start of a refit with that checkpoint."""
        if checkpoint == self.checkpoint:
            return self
        fits = {
            name: replace(
                fit, face_probe=fit.face_probe.for_another_checkpoint(), shape_metric=None
            )
            for name, fit in self.fits.items()
        }
        return replace(self, checkpoint=checkpoint, fits=fits)

    @classmethod
    def load(cls, path: Path = SHIPPED_CALIBRATION) -> "CalibrationFile":
        try:
            with safe_open(path, "np") as file:
                contents = json.loads(file.metadata()["calibration"])
                arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            if "face_probes" in arrays:
                if arrays["examples"].shape[1:] != (FLOW_CUES,):
                    raise ValueError("It was fitted on other cues.")
                rows = zip(arrays["face_probes"], arrays["example_weights"], strict=True)
                faces = [Probe(a, b, c, arrays["examples"], weights) for (a, b, c), weights in rows]
            else:
                faces = [_upgrade(contents, cls.load())] * len(arrays["probes"])
            found = _Contents.model_validate(contents)
            stored = (arrays.get(f"shape_metric {name}") for name in found.weights)
            metrics = (None if rows is None else ShapeMetric.from_array(rows) for rows in stored)
            parts = zip(found.weights.values(), arrays["probes"], faces, metrics, strict=True)
            fits = dict(zip(found.weights, starmap(Calibration, parts), strict=True))
        except (OSError, SafetensorError, ValueError, KeyError, TypeError) as error:
            raise MienError(
                "bad_calibration",
                f"{path} is missing or is not a calibration for this mien. Point MIEN_CALIBRATION "
                "at a file from `mien evaluate --refit`, or unset it to use the shipped one.",
            ) from error
        return cls(found.checkpoint, found.false_alarms, found.folds, fits)

    def save(self, path: Path) -> None:
        contents = _Contents(
            checkpoint=self.checkpoint,
            false_alarms=self.false_alarms,
            folds=self.folds,
            weights={name: fit.weights for name, fit in self.fits.items()},
        )
        fits = self.fits.values()
        faces = [fit.face_probe for fit in fits]
        arrays: dict[str, Array] = {
            "probes": np.array([fit.mouth_probe for fit in fits], np.float32),
            "face_probes": np.array([(x.centre, x.reach, x.slopes) for x in faces], np.float32),
            "examples": self.calibration.face_probe.examples,
            "example_weights": np.array([x.weights for x in faces], np.float32),
        }
        for name, fit in self.fits.items():
            if fit.shape_metric:
                arrays[f"shape_metric {name}"] = fit.shape_metric.to_array()
        write_whole(path, safetensors.save(arrays, {"calibration": contents.model_dump_json()}))


def fit_name(fold: int, family: str | None) -> str:
    return f"without fold {fold}" + (f" and {family}" if family else "")


def _upgrade(contents: dict[str, Any], shipped: CalibrationFile) -> Probe:
    """Adds the shipped `generated_face` to a file from before that check, and gives its probe."""
    newer = shipped.calibration
    added = newer.weights.model_dump()
    for weights in contents["weights"].values():
        own = {
            name: {"checks": _FIRST_THREATS[name], "line": line}
            for name, line in weights["threats"].items()
        }
        weights["threats"] = added["threats"] | own
        weights["checks"] = added["checks"] | weights["checks"]
        weights["first_contact_severity"] = added["first_contact_severity"]
    return shipped.for_checkpoint(contents["checkpoint"]).calibration.face_probe


class VerdictCounts(BaseModel):
    trials: str
    count: int
    genuine: int
    inconclusive: int
    suspect: int


class ErrorRates(BaseModel):
    source: str
    rows: list[VerdictCounts]


class _Measured(BaseModel):
    calibration: str  # its SHA-256
    error_rates: ErrorRates


def path_beside(calibration_path: Path) -> Path:
    return calibration_path.with_suffix(".error-rates.json")


def error_rates_of(calibration_path: Path) -> ErrorRates | None:
    """None unless they were measured on this very file."""
    try:
        measured = _Measured.model_validate_json(path_beside(calibration_path).read_bytes())
        is_its_own = measured.calibration == digest_of(calibration_path)
    except (OSError, ValidationError):
        return None
    return measured.error_rates if is_its_own else None


def write_error_rates(path: Path, rates: ErrorRates, calibration_path: Path) -> None:
    measured = _Measured(calibration=digest_of(calibration_path), error_rates=rates)
    write_whole(path, f"{measured.model_dump_json(indent=1)}\n".encode())
