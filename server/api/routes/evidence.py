"""The pictures and recordings that a session has kept."""

from fastapi import APIRouter
from fastapi.responses import StreamingResponse
from pydantic import Field

from server.api.access import Watcher
from server.auth.credentials import READERS
from server.evidence.views import EnrolledFace, EvidenceView, enrolled_face, evidence_of, file_name
from server.runtime import Injected
from server.sessions.views import Listing

router = APIRouter(prefix="/v1/sessions/{session_id}/evidence", tags=["sessions"])


class EvidenceList(Listing[EvidenceView]):
    enrolled_face: EnrolledFace | None = Field(description="Only for a key, if it was kept.")


class FileResponse(StreamingResponse):
    media_type = "application/octet-stream"


@router.get("")
def list_evidence(who: Watcher, session_id: str, services: Injected) -> EvidenceList:
    """List a session's evidence, oldest first, in one page."""
    session = services.sessions.get(session_id)
    with services.database() as db:
        face = enrolled_face(db, session) if who.role in READERS else None
        return EvidenceList(data=evidence_of(db, session), next_cursor=None, enrolled_face=face)


@router.get("/{evidence_id}", response_class=FileResponse, status_code=200)
def get_evidence(
    who: Watcher, session_id: str, evidence_id: str, services: Injected
) -> FileResponse:
    """Get the bytes of a picture or a recording, in its `media_type`.

    The audit log records it. If the stored bytes do not have their hash, the answer breaks off.
    """
    row, content = services.evidence.open(session_id, evidence_id, who.name)
    headers = {
        "Content-Disposition": f'attachment; filename="{file_name(row)}"',
        "Content-Length": str(row.size),
    }
    return FileResponse(content, headers=headers, media_type=row.media_type)
