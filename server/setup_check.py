"""Runs set-up checks, each in a child process, as the recording is a stranger's file.

The recording stays in memory, and only hints come back.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator, Sequence
from pathlib import Path

import av
from pydantic import BaseModel

from common.errors import MienError
from detector.models import Models, ModelSettings
from detector.runners.devices import cores
from detector.runtime import Runner
from detector.units import Progress
from profiles.enrolment.process import ChildDied, ChildOverLimit, run_child
from streaming.media.file_source import MediaFile
from streaming.media.frames import Media
from streaming.setup_check import MIN_SECONDS, Setup, judge_setup, track_setup

MAX_SECONDS = 12
MAX_PIXELS_IN_ALL = 1920 * 1080 * 30 * MAX_SECONDS
DEADLINE_SECONDS = 45  # with the wait for its turn
WATCH_SECONDS = 0.25  # between looks at whether the person still waits
CORES_A_CHECK = 4  # the rest are the calls'
NAME = "The recording"

log = logging.getLogger(__name__)


class _Request(BaseModel):
    settings: ModelSettings
    quiet_from: float | None


class SetupChecker:
    """Runs a few checks at a time. Their networks run on `runner`."""

    def __init__(self, models: Models, runner: Runner) -> None:
        self._models = models
        self._runner = runner
        self._turn = asyncio.Semaphore(max(1, cores() // CORES_A_CHECK))

    async def check(
        self, recording: bytes, quiet_from: float | None, has_left: Callable[[], Awaitable[bool]]
    ) -> Setup:
        """`has_left` tells whether the person went on. Their call then needs the CPU more."""
        request = _Request(settings=self._models.settings, quiet_from=quiet_from)
        inputs = [request.model_dump_json().encode(), recording]
        checking = asyncio.create_task(self._in_turn(inputs))
        try:
            while not (await asyncio.wait([checking], timeout=WATCH_SECONDS))[0]:
                if await has_left():
                    raise busy()
            [answer] = checking.result()
        except TimeoutError as error:
            raise busy() from error
        except (ChildDied, ChildOverLimit) as fault:
            log.warning("A set-up could not be checked: %s", fault)
            raise _unusable("could not be read") from fault
        finally:
            checking.cancel()
            await asyncio.gather(checking, return_exceptions=True)
        return Setup.model_validate_json(answer)

    async def _in_turn(self, inputs: Sequence[bytes]) -> list[bytes]:
        async with asyncio.timeout(DEADLINE_SECONDS), self._turn:
            return await run_child(__name__, inputs, self._runner)


def busy() -> MienError:
    """A new one each time: a shared error's traceback would keep every recording in memory."""
    return MienError(
        "server_full", "The server is too busy to check a set-up. You can go on without."
    )


def work(inputs: Sequence[bytes], runner: Runner, _progress: Progress) -> list[bytes]:
    """The child's half of `SetupChecker.check`."""
    request = _Request.model_validate_json(inputs[0])
    examiner = Models(request.settings, runner=runner).examiner()
    setup = judge_setup(track_setup(_media_of(inputs[1]), runner), examiner, request.quiet_from)
    return [setup.model_dump_json().encode()]


def _media_of(recording: bytes) -> Iterator[Media]:
    pixels = 0
    end = 0.0
    try:
        for media in MediaFile(Path(NAME), content=recording):
            end = media.time
            if isinstance(media.frame, av.VideoFrame):
                pixels += media.frame.width * media.frame.height
            if end > MAX_SECONDS or pixels > MAX_PIXELS_IN_ALL:
                break
            yield media
    except MienError as error:
        raise MienError("bad_recording", error.message) from error
    if round(end, 1) < MIN_SECONDS or end > MAX_SECONDS:
        raise _unusable(f"must last from {MIN_SECONDS} to {MAX_SECONDS} s")
    if pixels > MAX_PIXELS_IN_ALL:
        raise _unusable(f"has more pixels than {MAX_SECONDS} s of 1080p")


def _unusable(cause: str) -> MienError:
    return MienError("bad_recording", f"{NAME} {cause}. Record it again.")
