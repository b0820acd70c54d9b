"""A completed session's report: its fields, and how it is put together."""

from typing import Any, Literal

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from pydantic import BaseModel, Field
from sqlalchemy import select

from common.times import now, timestamp
from detector.calibration.file import ErrorRates
from profiles.consent import Origin
from profiles.duplicates import Duplicate
from profiles.tables import Status
from server.evidence.views import EvidenceView, evidence_of
from server.people.views import ProfileView
from server.reports.recording_wording import of_a_recording
from server.reports.signing import Signature, Signed, SigningKey, sign
from server.reports.wording import CallDescription, describe_call
from server.sessions import journal
from server.sessions.events import Timestamp
from server.sessions.views import (
    DUPLICATES,
    EVIDENCE_LOST,
    MEETING,
    SOURCE,
    Consent,
    Decision,
    RecordingView,
    SessionView,
)
from server.tables import CallSession, EvidenceLevel, Liveness, MediaSource, RetiredKey
from storage import audit
from storage.database import Database, snapshot
from streaming.verdict.tally import Result


class ReportedSession(BaseModel):
    """The session that a report is about."""

    id: str
    reference: str | None
    metadata: dict[str, str]
    first_contact: bool
    person_erased: bool
    created_at: Timestamp
    started_at: Timestamp | None = Field(description="When the first media arrived.")
    ended_at: Timestamp


class ReportedProfile(BaseModel):
    """The person whom the caller was compared with."""

    id: str
    name: str
    status: Status
    consent: Consent
    enrolments: list[Origin] = Field(description="The parts that it had at the time of the call.")


class ReportedModel(BaseModel):
    """What judged the call, as it was when the caller last connected."""

    version: str = Field(description="Of mien.")
    checkpoint: str = Field(description="The id of the weights.")
    calibration: str = Field(description="The id of the calibration.")
    thresholds: dict[str, float]
    checks_off: list[str] = Field(description="The checks that the operator had turned off.")
    error_rates: ErrorRates | None = Field(
        description="For each kind of trial, how many ended with each verdict. Null if unmeasured."
    )


class Report(CallDescription, Result):
    """What was observed in a completed session, and on what grounds."""

    format: Literal[1]
    issued_at: Timestamp = Field(description="When this copy was signed.")
    session: ReportedSession
    profile: ReportedProfile | None = Field(description="Null on a first contact, or if erased.")
    consent: Consent | None
    liveness: Liveness | None = Field(description="Null if the session ended under mien 0.1.0.")
    meeting: bool = Field(description=MEETING)
    source: MediaSource = Field(description=SOURCE)
    recording: RecordingView | None = Field(description="If the `source` is `recording`.")
    unattended: bool
    ask_for_id: bool = Field(description="The caller sent the portrait, and nobody checked the ID.")
    shown_language: str | None = Field(description="Of the caller's page and their `consent`.")
    duplicates: list[Duplicate] = Field(description=DUPLICATES)
    evidence: EvidenceLevel
    evidence_lost: bool = Field(description=EVIDENCE_LOST)
    evidence_files: list[EvidenceView] = Field(description="As they were when this was signed.")
    decision: Decision | None = Field(description="The latest.")
    decisions: list[Decision] = Field(description="All of them, oldest first.")
    model: ReportedModel


class SignedReport(BaseModel):
    """A report that anyone with the public key can verify offline, with `mien report verify`."""

    report: Report
    signature: Signature


class RetiredSigningKey(SigningKey):
    retired_at: Timestamp = Field(description="mien has signed nothing with it since then.")


class PublishedKeys(SigningKey):
    """The public key with which this installation's reports are verified."""

    retired: list[RetiredSigningKey] = Field(description="Of earlier secrets, the newest first.")


class Reports:
    """Issues signed reports, and audits who read each."""

    def __init__(self, database: Database, key: Ed25519PrivateKey) -> None:
        self._database = database
        self._key = key

    def issue(self, session_id: str, actor: str) -> Signed:
        signed = sign(build_report(self._database, session_id), self._key)
        audit.record_alone(self._database, actor, "session.read_report", session_id)
        return signed

    def public_keys(self) -> PublishedKeys:
        with self._database() as db:
            retired = [
                RetiredSigningKey(public_key=x.public_key, retired_at=timestamp(x.retired_at))
                for x in db.scalars(select(RetiredKey).order_by(RetiredKey.retired_at.desc()))
            ]
        return PublishedKeys(**dict(SigningKey.of(self._key)), retired=retired)


def build_report(database: Database, session_id: str) -> dict[str, Any]:
    """A `Report`, as the JSON that is signed."""
    with snapshot(database) as db:
        session = journal.found(db.get(CallSession, session_id))
        journal.require_completed(session)
        grounds = session.grounds or {}
        events = journal.bodies(db, session_id)
        files = evidence_of(db, session)
    result = Result.model_validate(session.result)
    model = ReportedModel(**grounds["model"])
    # Each model takes from a view the fields that it declares.
    view = dict(SessionView.of(session, result))
    started_at = timestamp(session.first_media_at) if session.first_media_at else None
    profile = None
    if session.profile:
        at_the_time = dict(ProfileView.of(session.profile), enrolments=grounds["enrolments"])
        profile = ReportedProfile(**at_the_time)
    description = describe_call(result, events, session.liveness, model.checks_off)
    if session.recording:
        description = of_a_recording(description, result, session.liveness)
    return Report(
        **view,
        **dict(description),
        format=1,
        issued_at=timestamp(now()),
        session=ReportedSession(**view, started_at=started_at),
        profile=profile,
        evidence_files=files,
        model=model,
    ).model_dump(mode="json")
