"""Profiles and sessions as the API and the command line show them."""

from pydantic import BaseModel

from detector.checks.fusion import Outcome
from profiles.tables import Profile, Status
from server.sessions import timestamp
from server.tables import State
from streaming.events import Verdict
from streaming.verdict import Reason


class Consent(BaseModel):
    at: str
    statement: str
    via: str


class ProfileView(BaseModel):
    id: str
    name: str
    status: Status
    progress: float
    error: dict[str, str] | None
    created_at: str
    speech_seconds: float | None
    consent: Consent
    checkpoint: str | None
    basis: str | None

    @classmethod
    def of(cls, profile: Profile) -> "ProfileView":
        created_at = timestamp(profile.created_at)
        return cls(
            id=profile.id,
            name=profile.name,
            status=profile.status,
            progress=round(profile.progress, 2),
            error=profile.error,
            created_at=created_at,
            speech_seconds=profile.speech_seconds,
            consent=Consent(
                at=created_at, statement=profile.consent_statement, via=profile.consent_via
            ),
            checkpoint=profile.checkpoint,
            basis=profile.basis,
        )


class ProfileList(BaseModel):
    data: list[ProfileView]


class SessionView(BaseModel):
    """The optional fields are left out for a caller who may not see scores."""

    id: str
    state: State
    created_at: str
    server_time: str
    profile_id: str | None = None
    profile_name: str | None = None
    verdict: Verdict | None = None
    score: float | None = None
    checks: dict[str, Outcome] | None = None
    speech_seconds: float | None = None
    reason: Reason | None = None


class Tokens(BaseModel):
    caller_token: str
    viewer_token: str
    caller_url: str
    viewer_url: str


class NewSession(SessionView, Tokens):
    pass
