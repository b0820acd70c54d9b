"""The checkpoint, the calibration and the networks in use, each opened when it is first needed."""

from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from common.errors import MienError
from common.files import digest_of
from detector.calibration.file import CalibrationFile, error_rates_of
from detector.calibration.fusion import Calibration
from detector.examiner import Examiner
from detector.networks.catalogue import NETWORKS
from detector.reference import Reference
from detector.runners.choice import Chosen
from detector.runners.devices import DeviceChoice
from detector.runners.model_store import ModelStore
from detector.runtime import Runner
from detector.units import Array
from detector.weights.checkpoint import Checkpoint


class ModelSettings(BaseModel, from_attributes=True):
    """The settings that choose the models. They hold no secret, so a child process may get them."""

    models: Path
    checkpoint: Path
    calibration: Path
    flame: Path | None
    device: DeviceChoice
    checks_off: frozenset[str]


class Models:
    """With a `runner` it opens no device, and runs every network on that runner."""

    def __init__(
        self, settings: ModelSettings, calls_at_once: int = 1, runner: Runner | None = None
    ) -> None:
        self.settings = settings
        self._calls_at_once = calls_at_once
        self._runner = runner

    @cached_property
    def weights(self) -> Checkpoint:
        """The checkpoint without its expression basis, which loads whatever MIEN_FLAME is."""
        return Checkpoint.load(self.settings.checkpoint)

    @cached_property
    def checkpoint(self) -> Checkpoint:
        return self.weights.with_basis(self.settings.flame)

    @cached_property
    def calibration_file(self) -> CalibrationFile:
        return CalibrationFile.load(self.settings.calibration)

    def own_calibration(self) -> Calibration:
        """The calibration to score with. Refuses one that was made for another checkpoint."""
        file = self.calibration_file
        if file.checkpoint != self.weights.id:
            raise MienError(
                "wrong_calibration",
                f"{self.settings.calibration} is the calibration of checkpoint {file.checkpoint}, "
                f"but {self.settings.checkpoint} is checkpoint {self.weights.id}, so its verdicts "
                "would be wrong. Make a calibration with `mien evaluate --refit FILE`, and set "
                "MIEN_CALIBRATION to that file. Or unset MIEN_CHECKPOINT and MIEN_CALIBRATION to "
                "use the shipped pair.",
            )
        return file.calibration

    @cached_property
    def store(self) -> ModelStore:
        return ModelStore(self.settings.models, self.weights)

    @cached_property
    def device(self) -> Chosen:
        return self.store.open(self.settings.device, self._calls_at_once)

    @property
    def runner(self) -> Runner:
        return self._runner or self.device.runner

    @cached_property
    def facts(self) -> dict[str, Any]:
        """What a report says of the models that judged a call."""
        rates = error_rates_of(self.settings.calibration)
        # They were measured with the checkpoint that the calibration was fitted to.
        do_hold = rates and self.calibration_file.checkpoint == self.weights.id
        return {
            "version": metadata.version("mien"),
            "checkpoint": self.weights.id,
            "calibration": digest_of(self.settings.calibration)[:16],
            "checks_off": sorted(self.settings.checks_off),
            "error_rates": rates.model_dump() if rates and do_hold else None,
        }

    def warm_up(self) -> None:
        """Fetches what is missing and runs each network once, so that no call waits for it."""
        # A bad one of these must stop the start, and not each call.
        _ = self.checkpoint, self.facts
        probe = self.own_calibration().face_probe
        probe.read(probe.centre)
        for network in NETWORKS:
            self.runner.run(network.name, **network.blank_inputs(self.checkpoint.sizes))

    def examiner(
        self, reference: Reference | None = None, portrait: Array | None = None
    ) -> Examiner:
        """The checks for one caller. With no reference, it is a first contact."""
        checkpoint = self.checkpoint  # a wrong basis is the first thing to put right
        calibration = self.own_calibration()
        off = self.settings.checks_off
        return Examiner(self.runner, checkpoint, calibration, reference, off, portrait)
