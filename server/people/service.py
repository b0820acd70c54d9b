"""What reaches both a person's profile and their sessions: erasure, export and retention."""

import json
import zipfile
from contextlib import suppress
from datetime import timedelta
from typing import IO, Any

from sqlalchemy import ColumnElement, delete, select, update
from sqlalchemy.orm import Session

from common.errors import MienError
from common.times import now
from profiles.additions import take_out
from profiles.duplicates import StoredPrint, forget_prints
from profiles.jobs import EnrolmentJobs
from profiles.service import ProfileService
from profiles.store import found, lock_profile
from profiles.tables import CallAddition, Clip, Fit, Profile
from server.evidence.service import EvidenceService
from server.evidence.views import EvidenceView, file_name, rows_of
from server.people.enrolment_links import Invitation
from server.people.views import ProfileView
from server.sessions import journal, store
from server.sessions.lifecycle import Lifecycle
from server.sessions.store import result_and_outlook
from server.sessions.views import AuditView, SessionView
from server.tables import ENDED, CallSession, Credential, Trace
from storage import audit
from storage.audit import RETENTION, AuditEntry
from storage.database import Database, empty_log, snapshot
from storage.evidence import erase_evidence
from storage.outbox import Message

ERASURES_A_SWEEP = 100
LINK_GRACE = timedelta(days=1)

_IS_OPEN = CallSession.state.not_in(ENDED)


class PeopleService:
    """Each method that ends sessions gives their ids, so that a server can hang up on them."""

    def __init__(
        self,
        database: Database,
        profiles: ProfileService,
        jobs: EnrolmentJobs,
        lifecycle: Lifecycle,
        evidence: EvidenceService,
    ) -> None:
        self._database = database
        self._profiles = profiles
        self._jobs = jobs
        self._lifecycle = lifecycle
        self._evidence = evidence

    def export(self, profile_id: str, file: IO[bytes], actor: str) -> None:
        """Writes the person as they were at one moment, whatever is erased meanwhile."""
        with snapshot(self._database) as db:
            write_export(db, profile_id, file, self._evidence)
        audit.record_alone(self._database, actor, "profile.export", profile_id)

    def take_out_addition(
        self, profile_id: str, addition_id: str, keep_clips: int | None, actor: str
    ) -> list[str]:
        """Deletes added clips and asks for a refit. Cancels the calls that are using them."""
        with self._database.begin() as db:
            take_out(db, lock_profile(db, profile_id), addition_id, keep_clips)
            audit.record(db, actor, "profile.remove_clips", profile_id)
            begun = journal.begun_calls(db, profile_id)
        for session_id in begun:
            self._lifecycle.end(session_id, "cancelled")
        self._profiles.refits.ask(profile_id)
        empty_log(self._database)
        return begun

    def erase(self, profile_id: str, actor: str, with_sessions: bool = False) -> list[str]:
        """Erases a person, and cancels their open sessions.

        Sessions that are kept lose their notes, metadata, tokens and all that is biometric.
        `with_sessions` also erases those that were kept when the person was erased earlier.
        """
        if with_sessions and self._erase_kept_sessions(profile_id, actor):
            return []
        # None may stay open, or it would go on storing fingerprints. Its last webhook must not
        # carry the metadata.
        clear = update(CallSession).where(CallSession.of(profile_id), _IS_OPEN).values(labels={})
        ended: list[str] = []
        while True:
            with self._database.begin() as db:
                profile = lock_profile(db, profile_id)
                if not (still_open := db.scalars(clear.returning(CallSession.id)).all()):
                    _erase(db, profile, actor, with_sessions)
                    break
            for session_id in still_open:
                with suppress(MienError):  # it has just been erased
                    self._lifecycle.end(session_id, "cancelled")
            ended += still_open
        self._jobs.discard_uploads(profile)
        self._evidence.delete_the_erased()
        empty_log(self._database)
        return ended

    def sweep(self, keep_sessions: timedelta, keep_profiles: timedelta) -> None:
        """Erases some of the records whose time is up."""
        old = select(CallSession.id).where(CallSession.ended_at < now() - keep_sessions)
        unused = select(Profile.id).where(Profile.last_used_at < now() - keep_profiles)
        with self._database.begin() as db:
            _drop_the_expired(db, max(keep_sessions, keep_profiles))
            session_ids = db.scalars(old.limit(ERASURES_A_SWEEP)).all()
            profile_ids = db.scalars(unused.limit(ERASURES_A_SWEEP)).all()
        for session_id in session_ids:
            with self._database.begin() as db:
                store.erase(db, CallSession.id == session_id, RETENTION)
        for profile_id in profile_ids:
            with suppress(MienError):  # someone else has just done it
                self.erase(profile_id, RETENTION)
        empty_log(self._database)  # also for an erasure at which a reader was in the way

    def _erase_kept_sessions(self, profile_id: str, actor: str) -> bool:
        """Erases the sessions of a person who was erased before. False if there are none."""
        with self._database.begin() as db:
            count = store.erase(db, CallSession.erased_profile_id == profile_id, actor)
        self._evidence.delete_the_erased()
        empty_log(self._database)
        return count > 0


def _erase(db: Session, profile: Profile, actor: str, with_sessions: bool) -> None:
    theirs = CallSession.of(profile.id)
    # A first contact whose failed profile was removed has only the name. While someone else has
    # that name too, it could be theirs.
    namesakes = select(Profile.id).filter_by(name=profile.name).where(Profile.status != "failed")
    if not db.scalar(namesakes.where(Profile.id != profile.id)):
        theirs |= CallSession.enrolled_as.is_(None) & (CallSession.enrolment_name == profile.name)
    if with_sessions:
        store.erase(db, theirs, actor)
    else:
        _remove_the_person(db, theirs, profile.id)
    db.execute(delete(Message).filter_by(subject=profile.id))
    forget_prints(db, [profile.id])
    db.delete(profile)
    audit.record(db, actor, "profile.erase", profile.id)


def _remove_the_person(db: Session, theirs: ColumnElement[bool], profile_id: str) -> None:
    """Takes them out of their sessions, and out of the waiting webhooks about those."""
    for session in db.scalars(select(CallSession).where(theirs).with_for_update(of=CallSession)):
        session.erased_profile_id = profile_id
        session.labels = {}
        session.decisions = _without_notes(session.decisions)
        session.enrolment_name = session.idempotency_key = session.tokens_issued_at = None
        session.enrol_as = session.return_url = session.duplicates = None
        session.request_digest = ""
        if recording := session.recording:  # a file's name and hash could tell who it was
            recording.upload_names = []
            recording.sha256 = recording.error = None
    ids = select(CallSession.id).filter_by(erased_profile_id=profile_id)
    erase_evidence(db, ids)
    forget_prints(db, ids)
    db.execute(delete(Trace).where(Trace.session_id.in_(ids)))
    db.execute(delete(Credential).where(Credential.subject.in_(ids)))
    for message in db.scalars(select(Message).where(Message.subject.in_(ids)).with_for_update()):
        body = json.loads(message.body)
        data = body["data"]
        data["metadata"] = {}
        data["decisions"] = _without_notes(data["decisions"])
        if data["decision"]:
            data["decision"]["note"] = None
        message.body = json.dumps(body)


def _without_notes(decisions: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [{**decision, "note": None} for decision in decisions]


def _drop_the_expired(db: Session, keep_audit: timedelta) -> None:
    db.execute(delete(Credential).where(Credential.expires_at < now()))
    db.execute(delete(Invitation).where(Invitation.expires_at < now() - LINK_GRACE))
    is_old = AuditEntry.created_at < now() - keep_audit
    db.execute(delete(AuditEntry).where(is_old, ~AuditEntry.action.startswith("key.")))
    stale = update(Trace).where(Trace.features_until <= now())
    db.execute(stale.values(features=None, features_until=None))


def write_export(db: Session, profile_id: str, file: IO[bytes], evidence: EvidenceService) -> None:
    """Writes all that is held on one person, as a ZIP."""
    profile = found(db.get(Profile, profile_id), profile_id)
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("profile.json", ProfileView.of(profile).model_dump_json(indent=2))
        clips = select(Clip.features).filter_by(profile_id=profile_id).order_by(Clip.position)
        for number, clip in enumerate(db.scalars(clips), 1):
            archive.writestr(f"clips/{number}.safetensors", clip)
        waiting = select(CallAddition.features).filter_by(profile_id=profile_id)
        if call := db.scalar(waiting.filter_by(status="processing")):
            archive.writestr("clips/waiting_call.safetensors", call)
        _write_references(archive, db, profile_id)
        _write_audit(archive, db, profile_id)
        for session in db.scalars(select(CallSession).where(CallSession.of(profile_id))).all():
            _write_session(archive, db, SessionView.of(session, result_and_outlook(db, session)[0]))
            _write_evidence(archive, db, session, evidence)


def _write_audit(archive: zipfile.ZipFile, db: Session, profile_id: str) -> None:
    about = AuditEntry.subject.in_(select(CallSession.id).where(CallSession.of(profile_id)))
    query = select(AuditEntry).where(about | (AuditEntry.subject == profile_id))
    entries = db.scalars(query.order_by(AuditEntry.created_at))
    archive.writestr("audit.json", json.dumps([AuditView.of(x).model_dump() for x in entries]))


def _write_references(archive: zipfile.ZipFile, db: Session, profile_id: str) -> None:
    if reference := db.scalar(select(Profile.reference).filter_by(id=profile_id)):
        archive.writestr("reference.safetensors", reference)
    for fit in db.scalars(select(Fit).filter_by(profile_id=profile_id)):
        if fit.reference:
            archive.writestr(f"earlier_references/{fit.checkpoint}.safetensors", fit.reference)


def _write_session(archive: zipfile.ZipFile, db: Session, session: SessionView) -> None:
    folder = f"sessions/{session.id}"
    archive.writestr(f"{folder}/session.json", session.model_dump_json(indent=2))
    archive.writestr(f"{folder}/events.json", json.dumps(journal.bodies(db, session.id)))
    if face := db.get(StoredPrint, session.id):
        archive.writestr(f"{folder}/face_print.float16", face.values)
    for trace in db.scalars(select(Trace).filter_by(session_id=session.id)):
        kept = {"fingerprint.npy": trace.fingerprint, "safetensors": trace.features}
        for suffix, content in kept.items():
            if content:
                archive.writestr(f"{folder}/seconds/{trace.seq}.{suffix}", content)


def _write_evidence(
    archive: zipfile.ZipFile, db: Session, session: CallSession, evidence: EvidenceService
) -> None:
    folder = f"sessions/{session.id}/evidence"
    if rows := rows_of(db, session.id):
        listed = [EvidenceView.of(row, session).model_dump() for row in rows]
        archive.writestr(f"{folder}.json", json.dumps(listed))
    for row in filter(lambda row: row.sha256, rows):
        with archive.open(f"{folder}/{file_name(row)}", "w", force_zip64=True) as file:
            file.writelines(evidence.content(row))
