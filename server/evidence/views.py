"""Evidence as the API, a report and an export list it."""

from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from common.times import timestamp
from server.tables import CallSession
from storage.evidence import Evidence, Kind, Status

_SUFFIXES = {"image/jpeg": "jpg", "image/png": "png", "video/webm": "webm"}


class EvidenceView(BaseModel):
    """One picture or recording."""

    id: str
    kind: Kind = Field(
        description="`face` is a good frame of a connection, `portrait` the ID portrait, and "
        "`flagged` and `challenge` are frames from those stretches. A recording is one connection "
        "of the caller or the agent."
    )
    at: str = Field(
        description="When it was taken or begun.", json_schema_extra={"format": "date-time"}
    )
    seconds: float | None = Field(description="Its place on the report's timeline, if it has one.")
    status: Status = Field(description="What is `cut_short` lacks its end. `lost` has no bytes.")
    media_type: str
    size: int = Field(description="In bytes.")
    sha256: str | None = Field(description="Of its bytes, in hex. Null unless they can be read.")

    @classmethod
    def of(cls, row: Evidence, session: CallSession) -> "EvidenceView":
        seconds = row.seconds
        if row.kind == "agent_recording" and session.first_media_at:
            seconds = round((row.created_at - session.first_media_at).total_seconds(), 2)
        fields = {name: getattr(row, name) for name in cls.model_fields.keys() - {"at", "seconds"}}
        return cls(**fields, at=timestamp(row.created_at), seconds=seconds)


class EnrolledFace(BaseModel):
    """The `face` of the first contact from which the profile was made."""

    session_id: str
    id: str


def rows_of(db: Session, session_id: str) -> list[Evidence]:
    oldest_first = select(Evidence).order_by(Evidence.created_at, Evidence.id)
    return list(db.scalars(oldest_first.filter_by(session_id=session_id)))


def evidence_of(db: Session, session: CallSession) -> list[EvidenceView]:
    return [EvidenceView.of(row, session) for row in rows_of(db, session.id)]


def enrolled_face(db: Session, session: CallSession) -> EnrolledFace | None:
    if not session.profile_id:
        return None
    first_contact = select(CallSession.id).filter_by(enrolled_as=session.profile_id)
    faces = select(Evidence).filter_by(kind="face", status="kept").order_by(Evidence.created_at)
    row = db.scalar(faces.where(Evidence.session_id.in_(first_contact)))
    return EnrolledFace.model_validate(row, from_attributes=True) if row else None


def file_name(row: Evidence) -> str:
    return f"{row.kind}-{row.id}.{_SUFFIXES.get(row.media_type, 'mkv')}"
