"""Reads an ID portrait in a child process, and gives the embedding of its face."""

import logging
from collections.abc import Sequence

import cv2
import numpy as np

from common.errors import MienError
from detector.face.portrait import embed_portrait
from detector.runtime import Runner
from detector.units import Array, Progress
from profiles.enrolment.process import ChildDied, ChildOverLimit, run_child

UNREADABLE = MienError(
    "bad_portrait", "The portrait cannot be read. Send a JPEG or PNG of up to 60 megapixels."
)

log = logging.getLogger(__name__)


async def read_portrait(content: bytes, runner: Runner) -> Array:
    try:
        [embedding] = await run_child(__name__, [content], runner)
    except (ChildDied, ChildOverLimit) as fault:
        log.warning("A portrait could not be read: %s", fault)
        raise MienError(
            "bad_portrait", "The portrait could not be read. Try another picture."
        ) from fault
    return np.frombuffer(embedding, np.float32)


def work(inputs: Sequence[bytes], runner: Runner, _progress: Progress) -> list[bytes]:
    """The child's half of `read_portrait`."""
    try:
        picture = cv2.imdecode(np.frombuffer(inputs[0], np.uint8), cv2.IMREAD_COLOR_RGB)
    except cv2.error as error:
        raise UNREADABLE from error
    if picture is None:
        raise UNREADABLE
    return [embed_portrait(runner, picture).astype(np.float32).tobytes()]
