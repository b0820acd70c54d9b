"""Runs each waiting enrolment and refit in a child process, and stores what comes of it."""

import asyncio
import logging
import time
from collections.abc import Callable
from functools import partial

from detector.models import Models
from detector.runtime import Runner
from profiles.enrolment.fit import Enrolment
from profiles.enrolment.worker import Videos, make_enrolment_in_child
from profiles.jobs import EnrolmentJobs
from profiles.service import ProfileService
from profiles.tables import Profile
from profiles.upload_runner import UploadRunner, while_leased

SEARCH_SECONDS = 60  # between searches of all profiles, once none is outdated

log = logging.getLogger(__name__)


class EnrolmentRunner(UploadRunner[Profile]):
    """Works through the jobs, one at a time. Their networks run on `runner`."""

    def __init__(
        self, profiles: ProfileService, jobs: EnrolmentJobs, models: Models, runner: Runner
    ) -> None:
        super().__init__(jobs, "Enrolment")
        self._profiles = profiles
        self._jobs = jobs
        self._refits = profiles.refits
        self._models = models
        self._runner = runner
        self._next_search = 0.0

    async def run_next(self) -> None:
        """Runs one job, or waits a little for one. A refit that someone waits for goes first."""
        self._submitted.clear()
        if profile := await asyncio.to_thread(self._refits.claim, only_if_asked=True):
            await self._refit(profile)
        elif profile := await asyncio.to_thread(self._jobs.claim):
            await self._attempt(profile)
        elif time.monotonic() < self._next_search:
            await self._wait_for_a_job()
        elif profile := await asyncio.to_thread(self._refits.claim, only_if_asked=False):
            await self._refit(profile)
        else:
            self._next_search = time.monotonic() + SEARCH_SECONDS
            for make_next in (self._profiles.duplicates.print_the_next, self._profiles.survey_next):
                if await asyncio.to_thread(make_next):
                    self._next_search = 0.0

    async def _do(self, job: Profile) -> None:
        files: Videos = list(zip(self._jobs.upload_paths(job), job.upload_names, strict=True))
        call = await asyncio.to_thread(self._jobs.packed_call, job)
        if made := await self._fit(job, files, partial(self._jobs.renew, job), call):
            await asyncio.to_thread(self._jobs.finish, job, made)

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
        log.debug("Fitting profile %s", profile.id)
        clips = await asyncio.to_thread(self._profiles.packed_clips, profile.id)
        fit = partial(make_enrolment_in_child, self._models, self._runner, videos, clips, call=call)
        return await while_leased(fit, renew)
