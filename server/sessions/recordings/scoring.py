"""Scores one file as `mien verify` does, in a child process that gets no key and no database.

The child imports this module, so it must import nothing that is slow to load.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from detector.models import Models, ModelSettings
from detector.reference import Reference
from detector.runtime import Runner
from detector.units import Progress
from profiles.enrolment.process import run_child
from profiles.enrolment.worker import NICENESS, servers_models
from streaming.events import Point, Step, for_keeping
from streaming.media.file_source import MediaFile
from streaming.meeting.choice import Meeting
from streaming.pipeline import RECORDING, Pipeline
from streaming.verdict.result import Result


class Task(BaseModel):
    """A file, and what its session asks of it."""

    path: Path
    name: str
    min_speech_seconds: float
    portrait: list[float] | None
    is_meeting: bool = False
    point: Point | None = None


class Scored(BaseModel):
    """What a file came to, if liveness is left aside."""

    steps: list[Step]
    result: Result


class _Request(BaseModel):
    task: Task
    settings: ModelSettings
    checkpoint_id: str


async def score_in_child(
    models: Models, runner: Runner, task: Task, reference: Reference | None, progress: Progress
) -> Scored:
    """With no reference it is a first contact. The child's networks run on `runner`."""
    request = _Request(task=task, settings=models.settings, checkpoint_id=models.weights.id)
    inputs = [request.model_dump_json().encode(), *([reference.to_bytes()] if reference else [])]
    [answer] = await run_child(__name__, inputs, runner, progress, NICENESS)
    return await asyncio.to_thread(Scored.model_validate_json, answer)


def work(inputs: Sequence[bytes], runner: Runner, progress: Progress) -> list[bytes]:
    """The child's half of `score_in_child`."""
    request = _Request.model_validate_json(inputs[0])
    task = request.task
    file = MediaFile(task.path, task.name)
    reference = Reference.from_bytes(inputs[1]) if inputs[1:] else None
    portrait = np.array(task.portrait, np.float32) if task.portrait else None
    models = servers_models(request.settings, request.checkpoint_id, runner)
    meeting = Meeting(task.point) if task.is_meeting else None
    policy = replace(RECORDING, min_speech=task.min_speech_seconds, meeting=meeting)
    pipeline = Pipeline(policy, models.examiner(reference, portrait))
    steps = []
    for second in pipeline.run(file):
        steps.append(for_keeping(second.event))
        progress(len(steps) / max(len(steps), file.seconds))
    return [Scored(steps=steps, result=pipeline.result()).model_dump_json().encode()]
