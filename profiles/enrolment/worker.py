"""What a child process does to fit one profile. It gets no key and opens no database."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel

from common.errors import MienError
from detector.checks.fusion import Calibration
from detector.examiner import Examiner
from detector.features import Features
from detector.reference import Reference
from detector.runners.devices import DeviceChoice
from detector.runtime import Runner
from detector.units import Progress
from detector.weights.calibration_file import CalibrationFile
from detector.weights.checkpoint import Checkpoint
from profiles.enrolment.fit import Enrolment, enrol, fit_profile
from streaming.media.file_source import MediaFile

CHECKPOINT_CHANGED = "checkpoint_changed"


class Assignment(BaseModel):
    files: list[tuple[Path, str]] | None  # each with its name. None: refit the stored clips
    device: DeviceChoice
    checkpoint: Path
    checkpoint_id: str
    calibration: Path
    checks_off: frozenset[str] = frozenset()
    flame: Path | None


class _Facts(BaseModel):
    speech_seconds: float
    checkpoint: str
    basis: str


def work(inputs: Sequence[bytes], runner: Runner, progress: Progress) -> list[bytes]:
    """Takes an `Assignment` and then the stored clips. `enrolment_from` reads what it gives."""
    assignment = Assignment.model_validate_json(inputs[0])
    known = [Features.from_bytes(clip) for clip in inputs[1:]]
    checkpoint, calibration = _servers_models(assignment)
    if assignment.files is None:
        made = replace(
            fit_profile(known, runner, checkpoint, assignment.device, progress), clips=()
        )
    else:
        files = [MediaFile(path, name) for path, name in assignment.files]
        screen = Examiner(runner, checkpoint, calibration, None, assignment.checks_off)
        made = enrol(files, screen, assignment.device, progress, known)
    facts = _Facts.model_validate(made, from_attributes=True).model_dump_json().encode()
    return [facts, made.reference.to_bytes(), *(clip.to_bytes() for clip in made.clips)]


def enrolment_from(result: Sequence[bytes]) -> Enrolment:
    facts, reference, *clips = result
    return Enrolment(
        clips=[Features.from_bytes(clip) for clip in clips],
        reference=Reference.from_bytes(reference),
        **dict(_Facts.model_validate_json(facts)),
    )


def _servers_models(assignment: Assignment) -> tuple[Checkpoint, Calibration]:
    """The networks on loan are those that the server started with."""
    with suppress(MienError):
        checkpoint = Checkpoint.load(assignment.checkpoint).with_basis(assignment.flame)
        file = CalibrationFile.load(assignment.calibration)
        if checkpoint.id == file.checkpoint == assignment.checkpoint_id:
            return checkpoint, file.calibration
    raise MienError(
        CHECKPOINT_CHANGED,
        "The checkpoint, its calibration or FLAME has changed on the disk. "
        "Enrolments wait for a restart.",
    )
