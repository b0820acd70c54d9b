"""Measures and fits one profile, here or in a child process that gets no key and no database."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

from pydantic import BaseModel

from common.errors import MienError
from detector.features import Features
from detector.models import Models, ModelSettings
from detector.reference import Reference
from detector.runtime import Runner
from detector.units import Progress
from profiles.enrolment.fit import Enrolment, enrol, fit_profile
from profiles.enrolment.process import run_child
from streaming.media.file_source import MediaFile

CHECKPOINT_CHANGED = "checkpoint_changed"
NICENESS = 19  # live calls come first

# Each with the name for error messages, if that is not its own. None asks for a refit.
Videos: TypeAlias = list[tuple[Path, str | None]] | None


class _Request(BaseModel):
    videos: Videos
    settings: ModelSettings
    checkpoint_id: str
    has_call: bool  # as the last input


class _Answer(BaseModel, from_attributes=True):
    speech_seconds: float
    checkpoint: str
    basis: str


def make_enrolment(
    models: Models,
    videos: Videos,
    known: Sequence[Features],
    progress: Progress,
    call: Features | None = None,
) -> Enrolment:
    """Fits a profile to the `known` clips, and to the videos or the call that are admitted."""
    device = models.settings.device
    if videos is None:
        fitted = fit_profile(known, models.runner, models.checkpoint, device, progress)
        return replace(fitted, clips=())  # they are stored already
    files = [MediaFile(path, name) for path, name in videos]
    return enrol(files, models.examiner(), device, progress, known, call)


async def make_enrolment_in_child(
    models: Models,
    runner: Runner,
    videos: Videos,
    known: Sequence[bytes],
    progress: Progress,
    call: bytes | None = None,
) -> Enrolment:
    """Runs `make_enrolment` in a child process, whose networks run on `runner`."""
    request = _Request(
        videos=videos,
        settings=models.settings,
        checkpoint_id=models.weights.id,
        has_call=bool(call),
    )
    inputs = [request.model_dump_json().encode(), *known, *filter(None, [call])]
    result = await run_child(__name__, inputs, runner, progress, NICENESS)
    return await asyncio.to_thread(_unpacked, *result)


def work(inputs: Sequence[bytes], runner: Runner, progress: Progress) -> list[bytes]:
    """The child's half of `make_enrolment_in_child`."""
    request = _Request.model_validate_json(inputs[0])
    known = [Features.from_bytes(clip) for clip in inputs[1:]]
    call = known.pop() if request.has_call else None
    models = servers_models(request.settings, request.checkpoint_id, runner)
    made = make_enrolment(models, request.videos, known, progress, call)
    answer = _Answer.model_validate(made).model_dump_json().encode()
    return [answer, made.reference.to_bytes(), *(clip.to_bytes() for clip in made.clips)]


def _unpacked(answer: bytes, reference: bytes, *clips: bytes) -> Enrolment:
    return Enrolment(
        clips=[Features.from_bytes(clip) for clip in clips],
        reference=Reference.from_bytes(reference),
        **dict(_Answer.model_validate_json(answer)),
    )


def servers_models(settings: ModelSettings, checkpoint_id: str, runner: Runner) -> Models:
    """Opens the files, which must still be those that the server's networks came from."""
    models = Models(settings, runner=runner)
    with suppress(MienError):
        if models.checkpoint.id == models.calibration_file.checkpoint == checkpoint_id:
            return models
    raise MienError(
        CHECKPOINT_CHANGED,
        "The checkpoint, its calibration or FLAME has changed on the disk. "
        "Uploads wait for a restart.",
    )
