"""Works through a queue of uploads: one job at a time, each in a child process."""

import asyncio
import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Generic, ParamSpec, TypeVar

from common.errors import MienError
from common.times import now
from detector.units import Progress
from profiles.enrolment.process import ChildDied, ChildOverLimit
from profiles.enrolment.worker import CHECKPOINT_CHANGED
from profiles.upload_jobs import MAX_ATTEMPTS, UPLOAD_LOST, Job, UploadJobs

POLL_SECONDS = 2.0
RENEW_SECONDS = 1.0
CHECK_UPLOADS_SECONDS = 5
COPIES_AT_ONCE = 4

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

log = logging.getLogger(__name__)


class UploadRunner(ABC, Generic[Job]):
    """Retries a job whose child died, and fails one that cannot be done.

    `activity` names the work in an error, such as "Enrolment".
    """

    def __init__(self, jobs: UploadJobs[Job], activity: str) -> None:
        self._queue = jobs
        self._activity = activity
        self._submitted = asyncio.Event()
        self._watching_since = now()
        # A copy of 2 GB would hold one of the loop's few threads for too long.
        self._copiers = ThreadPoolExecutor(COPIES_AT_ONCE, "uploads")

    @abstractmethod
    async def _do(self, job: Job) -> None:
        """Does a leased job, and stores what comes of it."""

    async def submit(
        self, store: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        """Runs a function that stores an upload and its job, then starts on that job."""
        result = await asyncio.wrap_future(self._copiers.submit(store, *args, **kwargs))
        self.wake()
        return result

    def wake(self) -> None:
        self._submitted.set()

    async def check_uploads(self) -> None:
        """Deletes stray uploads and fails lost ones, then waits. Every replica must run it."""
        try:
            await asyncio.to_thread(self._queue.discard_stray_uploads)
            await asyncio.to_thread(self._queue.mark_uploads_seen)
            await asyncio.to_thread(self._queue.fail_lost_uploads, self._watching_since)
        except Exception:
            self._watching_since = now()  # the others may not have reached the database either
            raise
        await asyncio.sleep(CHECK_UPLOADS_SECONDS)

    async def _wait_for_a_job(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._submitted.wait(), POLL_SECONDS)

    async def _attempt(self, job: Job) -> None:
        jobs = self._queue
        try:
            if job.attempts > MAX_ATTEMPTS:
                raise self._failed("stopped unexpectedly; the server's log may say why")
            if all(path.exists() for path in jobs.upload_paths(job)):
                await self._do(job)
            else:
                await asyncio.to_thread(jobs.fail, job, UPLOAD_LOST)
        except MienError as error:
            if error.code == CHECKPOINT_CHANGED:
                await asyncio.to_thread(jobs.release, job, counts=False)
                raise
            await asyncio.to_thread(jobs.fail, job, error)
        except ChildOverLimit as fault:
            log.warning("%s of %s %s", self._activity, job.id, fault)
            await asyncio.to_thread(jobs.fail, job, self._failed(str(fault)))
        except ChildDied as fault:
            log.warning("Attempt %s at %s failed: %s", job.attempts, job.id, fault)
            await asyncio.to_thread(jobs.release, job, counts=True)
        except asyncio.CancelledError:
            jobs.release(job, counts=False)
            raise

    def _failed(self, cause: str) -> MienError:
        message = f"{self._activity} {cause}. Try again, or use another recording."
        return MienError("enrolment_failed", message)


async def while_leased(
    work: Callable[[Progress], Coroutine[Any, Any, Result]], renew: Callable[[float], bool]
) -> Result | None:
    """Does the work, and renews its lease. None if that is lost, as after an erasure."""
    progress = [0.0]
    working = asyncio.create_task(work(progress.append))
    try:
        while not (await asyncio.wait([working], timeout=RENEW_SECONDS))[0]:
            if not await asyncio.to_thread(renew, progress[-1]):
                log.debug("A job has lost its lease")
                return None
        return working.result()
    finally:
        working.cancel()
        await asyncio.gather(working, return_exceptions=True)
