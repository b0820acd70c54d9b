"""The queue of recordings: which session takes one, and what is stored when its job ends.

Nothing of a recording is stored until all of it is scored, so a job can always begin again.
"""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from sqlalchemy.orm import Session

from common.errors import MienError
from common.times import now
from detector.reference import Reference
from profiles.service import ProfileService
from profiles.upload_jobs import UploadJobs, note_uploads
from profiles.uploads import UploadFolder, Uploads
from server.fleet.leases import holder_of_call
from server.sessions import consent, journal
from server.sessions.journal import Change, Journal
from server.sessions.lifecycle import Lifecycle
from server.sessions.recordings.scoring import Scored, Task
from server.sessions.traces import array_from_bytes
from server.tables import CallSession, Recording
from streaming.events import Score
from streaming.verdict.result import Reason

NOT_SHOWN_LIVE = Reason(
    code="challenge_not_asked",
    message="The recording matches the enrolment, but cannot show that the person was live.",
)


@dataclass(frozen=True)
class Person:
    """What a recording is compared with. A first contact has neither."""

    reference: Reference | None = None
    enrolments: list[dict[str, Any]] | None = None  # the profile's parts when it was read


class RecordingJobs(UploadJobs[Recording]):
    """A job has the id of its session. Each change locks the session first."""

    def __init__(
        self,
        changes: Journal,
        lifecycle: Lifecycle,
        profiles: ProfileService,
        uploads: UploadFolder,
    ) -> None:
        super().__init__(Recording, changes.database, uploads)
        self._journal = changes
        self._lifecycle = lifecycle
        self._profiles = profiles

    def require_room(self, session_id: str) -> None:
        """Refuses a session that would not take a recording now."""
        with self._database() as db:
            _require_room(db, journal.found(db.get(CallSession, session_id)))

    def submit(self, session_id: str, files: Uploads, agrees: bool, actor: str) -> None:
        """Queues one file, in place of any that failed."""
        consent.require_for_a_recording(agrees)
        [(_, content)] = files
        sha256 = hashlib.file_digest(content, "sha256").hexdigest()  # type: ignore[call-overload]
        content.seek(0)
        with self.uploads.adding(files) as keep_as, self._journal.change(session_id) as change:
            session = change.session
            _require_room(change.db, session)
            recording = session.recording = session.recording or Recording(id=session_id)
            recording.status = "processing"
            recording.uploaded_at = recording.pending_since = now()
            recording.uploaded_by = actor
            recording.sha256 = sha256
            recording.progress = 0.0
            recording.attempts = 0
            recording.error = None
            change.audit(actor, "upload_recording")
            keep_as(note_uploads(recording, files))

    def prepare(self, job: Recording) -> tuple[Task, Person]:
        """What the child needs. Refuses a profile that cannot be used now."""
        with self._database() as db:
            session = journal.found(db.get(CallSession, job.id))
        task = Task(
            path=self.upload_paths(job)[0],
            name=job.upload_names[0],
            min_speech_seconds=session.min_speech_seconds,
            portrait=array_from_bytes(session.portrait).tolist() if session.portrait else None,
            is_meeting=session.is_meeting,
            point=session.point,
        )
        if session.is_first_contact:
            return task, Person()
        reference = self._profiles.usable_reference(session.profile_id or "")
        return task, Person(reference, session.profile.enrolments if session.profile else None)

    def finish(self, job: Recording, scored: Scored, person: Person) -> None:
        """Completes the session. If its profile has changed meanwhile, the job begins again."""
        with self._journal.change(job.id, with_its_profile=True) as change:
            profile = change.session.profile
            # Clips that were taken out must not vouch for anyone.
            is_current = not profile or profile.enrolments == person.enrolments
            if is_current and (recording := self._still_waiting(change.db, job)):
                self._complete(change, recording, scored)
        if is_current:
            self.discard_uploads(job)
        else:
            self.release(job, counts=False)

    def fail(self, job: Recording, error: MienError) -> None:
        self.discard_uploads(job)  # first, as the disk may be full
        with suppress(MienError), self._journal.change(job.id) as change:  # unless erased
            if recording := self._still_waiting(change.db, job):
                recording.status = "failed"
                recording.end_job(error.body()["error"])
                change.report("recording_failed")

    def _complete(self, change: Change, recording: Recording, scored: Scored) -> None:
        session = change.session
        recording.progress = 1.0
        session.consent = consent.of_recording(recording)
        session.first_media_at = recording.uploaded_at
        session.keeps_features = False
        if session.liveness != "attested":
            scored = _without_genuine(scored)
        self._lifecycle.end_with_recording(change, scored.steps, scored.result)


def _require_room(db: Session, session: CallSession) -> None:
    if session.is_unattended:
        raise MienError("invalid_request", "An unattended session takes only a call.")
    if session.evidence != "none":
        raise MienError(
            "evidence_unavailable",
            "An uploaded recording is deleted once it is scored, so its session can have no "
            "`evidence`. Make one without it. The report holds the file's hash.",
        )
    journal.require_open(session)
    if session.state != "created" or holder_of_call(db, session.id):
        raise MienError(
            "session_started", "This session's call has begun. Make a new one for the recording."
        )


def _without_genuine(scored: Scored) -> Scored:
    """For a session that requires digits, which nobody can ask of a recording."""
    scored = scored.model_copy(deep=True)
    for step in scored.steps:
        if isinstance(step, Score) and step.verdict == "genuine":
            step.verdict = "inconclusive"
            step.awaits_challenge = True
    if (result := scored.result).verdict == "genuine":
        result.verdict = "inconclusive"
        result.reason = NOT_SHOWN_LIVE
        result.next_step = NOT_SHOWN_LIVE.next_step
    return scored
