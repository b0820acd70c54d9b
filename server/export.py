"""All that is held on one person, as a ZIP."""

import json
import zipfile
from typing import IO

from sqlalchemy import select
from sqlalchemy.orm import Session

from profiles.tables import Fit, Profile
from server.profile_views import ProfileView
from server.sessions import journal
from server.tables import AuditEntry, CallSession, Trace
from server.views import AuditView, SessionView
from server.workspace import Workspace


def write_export(workspace: Workspace, profile_id: str, file: IO[bytes]) -> None:
    """It never holds two connections, or a few exports at once would wait for each other's."""
    profile = workspace.profiles.get(profile_id)
    theirs = CallSession.of(profile_id)
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("profile.json", ProfileView.of(profile).model_dump_json(indent=2))
        for number, clip in enumerate(workspace.profiles.packed_clips(profile_id), 1):
            archive.writestr(f"clips/{number}.safetensors", clip)
        with workspace.database() as db:
            _write_references(archive, db, profile_id)
            sessions = db.scalars(select(CallSession).where(theirs)).all()
            about = AuditEntry.subject.in_(select(CallSession.id).where(theirs))
            query = select(AuditEntry).where(about | (AuditEntry.subject == profile_id))
            entries = db.scalars(query.order_by(AuditEntry.created_at)).all()
        archive.writestr("audit.json", json.dumps([AuditView.of(x).model_dump() for x in entries]))

        for session in sessions:
            view = SessionView.of(session, workspace.sessions.result(session))
            with workspace.database() as db:
                _write_session(archive, db, view)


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
