"""Scores the waiting recordings. It runs beside the enrolments, so that none waits for a batch."""

import asyncio
from datetime import timedelta
from functools import partial

from common.errors import MienError
from detector.models import Models
from detector.runtime import Runner
from profiles.upload_runner import UploadRunner, while_leased
from server.sessions.recordings.jobs import RecordingJobs
from server.sessions.recordings.scoring import score_in_child
from server.tables import Recording

REFIT_WAIT = timedelta(seconds=3)


class RecordingRunner(UploadRunner[Recording]):
    """Works through the jobs, one at a time. Their networks run on `runner`."""

    def __init__(self, jobs: RecordingJobs, models: Models, runner: Runner) -> None:
        super().__init__(jobs, "Scoring")
        self._jobs = jobs
        self._score = partial(score_in_child, models, runner)

    async def run_next(self) -> None:
        """Runs one job, or waits a little for one."""
        self._submitted.clear()
        if job := await asyncio.to_thread(self._jobs.claim):
            await self._attempt(job)
        else:
            await self._wait_for_a_job()

    async def _do(self, job: Recording) -> None:
        try:
            task, person = await asyncio.to_thread(self._jobs.prepare, job)
        except MienError as error:
            if error.code != "profile_refitting":
                raise
            return await asyncio.to_thread(self._jobs.release, job, counts=False, wait=REFIT_WAIT)
        score = partial(self._score, task, person.reference)
        if scored := await while_leased(score, partial(self._jobs.renew, job)):
            await asyncio.to_thread(self._jobs.finish, job, scored, person)
