"""Runs each waiting enrolment and refit in a child process, and stores what comes of it."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import ParamSpec, TypeVar

from common.errors import MienError
from common.times import now
from detector.models import Models
from detector.runtime import Runner
from profiles.enrolment.fit import Enrolment
from profiles.enrolment.process import ChildDied, ChildOverLimit
from profiles.enrolment.worker import CHECKPOINT_CHANGED, Videos, make_enrolment_in_child
from profiles.jobs import MAX_ATTEMPTS, UPLOAD_LOST, EnrolmentJobs
from profiles.service import ProfileService
from profiles.tables import Profile

POLL_SECONDS = 2.0
RENEW_SECONDS = 1.0
CHECK_UPLOADS_SECONDS = 5
SEARCH_SECONDS = 60  # between searches of all profiles, once none is outdated
COPIES_AT_ONCE = 4

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

log = logging.getLogger(__name__)


class EnrolmentRunner:
    """Works through the jobs, one at a time. Their networks run on `runner`."""

    def __init__(
        self, profiles: ProfileService, jobs: EnrolmentJobs, models: Models, runner: Runner
    ) -> None:
        self._profiles = profiles
        self._jobs = jobs
        self._refits = profiles.refits
        self._models = models
        self._runner = runner
        self._submitted = asyncio.Event()
        self._next_search = 0.0
        self._watching_since = now()
        # A copy of 2 GB would hold one of the loop's few threads for too long.
        self._copiers = ThreadPoolExecutor(COPIES_AT_ONCE, "uploads")

    async def submit(
        self, store: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        """Runs a function that stores an upload and its job, then starts on that job."""
        result = await asyncio.wrap_future(self._copiers.submit(store, *args, **kwargs))
        self.wake()
        return result

    def wake(self) -> None:
        self._submitted.set()

    async def run_next(self) -> None:
        """Runs one job, or waits a little for one. A refit that someone waits for goes first."""
        self._submitted.clear()
        if profile := await asyncio.to_thread(self._refits.claim, only_if_asked=True):
            await self._refit(profile)
        elif profile := await asyncio.to_thread(self._jobs.claim):
            await self._enrol(profile)
        elif time.monotonic() < self._next_search:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._submitted.wait(), POLL_SECONDS)
        elif profile := await asyncio.to_thread(self._refits.claim, only_if_asked=False):
            await self._refit(profile)
        else:
            self._next_search = time.monotonic() + SEARCH_SECONDS
            if await asyncio.to_thread(self._profiles.survey_next):
                self._next_search = 0.0

    async def check_uploads(self) -> None:
        """Deletes stray uploads and fails lost ones, then waits. Every replica must run it."""
        try:
            await asyncio.to_thread(self._jobs.discard_stray_uploads)
            await asyncio.to_thread(self._jobs.mark_uploads_seen)
            await asyncio.to_thread(self._jobs.fail_lost_uploads, self._watching_since)
        except Exception:
            self._watching_since = now()  # the others may not have reached the database either
            raise
        await asyncio.sleep(CHECK_UPLOADS_SECONDS)

    async def _enrol(self, job: Profile) -> None:
        paths = self._jobs.upload_paths(job)
        files: Videos = list(zip(paths, job.upload_names, strict=True))
        try:
            if job.attempts > MAX_ATTEMPTS:
                raise _failed("stopped unexpectedly; the server's log may say why")
            if not all(path.exists() for path in paths):
                await asyncio.to_thread(self._jobs.fail, job, UPLOAD_LOST)
                return
            call = await asyncio.to_thread(self._jobs.packed_call, job)
            if made := await self._fit(job, files, lambda done: self._jobs.renew(job, done), call):
                await asyncio.to_thread(self._jobs.finish, job, made)
        except MienError as error:
            if error.code == CHECKPOINT_CHANGED:
                await asyncio.to_thread(self._jobs.release, job, counts=False)
                raise
            await asyncio.to_thread(self._jobs.fail, job, error)
        except ChildOverLimit as fault:
            log.warning("The enrolment of %s %s", job.id, fault)
            await asyncio.to_thread(self._jobs.fail, job, _failed(str(fault)))
        except ChildDied as fault:
            log.warning("Attempt %s at enrolling %s failed: %s", job.attempts, job.id, fault)
            await asyncio.to_thread(self._jobs.release, job, counts=True)
        except asyncio.CancelledError:
            self._jobs.release(job, counts=False)
            raise

    async def _refit(self, profile: Profile) -> None:
        try:
            if made := await self._fit(profile, None, lambda _: self._refits.renew(profile.id)):
                await asyncio.to_thread(self._refits.finish, profile, made)
                self._next_search = 0.0  # which surveys it
        except Exception as fault:  # whatever it is, the other profiles must get their turn
            log.error("Could not refit %s: %r", profile.id, fault)
            await asyncio.to_thread(self._refits.put_off, profile.id)
        except asyncio.CancelledError:
            self._refits.release(profile.id)
            raise

    async def _fit(
        self,
        profile: Profile,
        videos: Videos,
        renew: Callable[[float], bool],
        call: bytes | None = None,
    ) -> Enrolment | None:
        """Runs the child and renews the lease. None if that is lost, as after an erasure."""
        log.debug("Fitting profile %s", profile.id)
        progress = [0.0]
        clips = await asyncio.to_thread(self._profiles.packed_clips, profile.id)
        fitting = asyncio.create_task(
            make_enrolment_in_child(
                self._models, self._runner, videos, clips, progress.append, call
            )
        )
        try:
            while not (await asyncio.wait([fitting], timeout=RENEW_SECONDS))[0]:
                if not await asyncio.to_thread(renew, progress[-1]):
                    log.debug("Lost the lease of profile %s", profile.id)
                    return None
            return fitting.result()
        finally:
            fitting.cancel()
            await asyncio.gather(fitting, return_exceptions=True)


def _failed(cause: str) -> MienError:
    return MienError("enrolment_failed", f"Enrolment {cause}. Try again, or use another recording.")
