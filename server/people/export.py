"""All that is held on one person, as a ZIP."""

import json
import zipfile
from typing import IO

from sqlalchemy import select
from sqlalchemy.orm import Session

from profiles.store import found
from profiles.tables import Clip, Fit, Profile
from server.people.views import ProfileView
from server.sessions import journal
from server.sessions.store import result_and_outlook
from server.sessions.views import AuditView, SessionView
from server.tables import CallSession, Trace
from storage.audit import AuditEntry


def write_export(db: Session, profile_id: str, file: IO[bytes]) -> None:
    profile = found(db.get(Profile, profile_id), profile_id)
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("profile.json", ProfileView.of(profile).model_dump_json(indent=2))
        clips = select(Clip.features).filter_by(profile_id=profile_id).order_by(Clip.position)
        for number, clip in enumerate(db.scalars(clips), 1):
            archive.writestr(f"clips/{number}.safetensors", clip)
        _write_references(archive, db, profile_id)
        _write_audit(archive, db, profile_id)
        for session in db.scalars(select(CallSession).where(CallSession.of(profile_id))).all():
            _write_session(archive, db, SessionView.of(session, result_and_outlook(db, session)[0]))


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
    for trace in db.scalars(select(Trace).filter_by(session_id=session.id)):
        kept = {"fingerprint.npy": trace.fingerprint, "safetensors": trace.features}
        for suffix, content in kept.items():
            if content:
                archive.writestr(f"{folder}/seconds/{trace.seq}.{suffix}", content)
