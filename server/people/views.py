"""Profiles and enrolment links as the API and the command line show them."""

from pydantic import BaseModel

from common.times import timestamp
from detector.features import FEATURES_VERSION
from profiles.additions import Addition, additions_of
from profiles.consent import STATEMENT, Origin
from profiles.tables import UNFITTED, Profile, Status
from server.people.enrolment_links import Invitation, LinkStatus
from server.sessions.views import Consent

_ADD_CLIPS = (
    "This profile works, but was made before mien took some of its present measurements. Adding "
    "a new video would strengthen its checks."
)


class ProfileView(BaseModel):
    id: str
    name: str
    status: Status
    adding_clips: bool
    refitting: bool
    progress: float
    error: dict[str, str] | None
    created_at: str
    speech_seconds: float | None
    consent: Consent
    enrolments: list[Origin]
    additions: list[Addition]
    features_version: int | None
    advice: str | None
    checkpoint: str | None
    basis: str | None

    @classmethod
    def of(cls, profile: Profile) -> "ProfileView":
        created_at = timestamp(profile.created_at)
        is_old = (profile.features_version or FEATURES_VERSION) < FEATURES_VERSION
        return cls(
            id=profile.id,
            name=profile.name,
            status=profile.status,
            adding_clips=profile.status == "ready" and bool(profile.pending),
            refitting=profile.checkpoint == UNFITTED,
            progress=round(profile.progress, 2),
            error=profile.error,
            created_at=created_at,
            speech_seconds=profile.speech_seconds,
            consent=Consent(
                at=created_at, statement=profile.consent_statement, via=profile.consent_via
            ),
            enrolments=[Origin.model_validate(origin) for origin in profile.enrolments],
            additions=additions_of(profile),
            features_version=profile.features_version,
            advice=_ADD_CLIPS if is_old else None,
            checkpoint=profile.checkpoint or None,
            basis=profile.basis,
        )


class InvitationView(BaseModel):
    id: str
    name: str
    status: LinkStatus
    progress: float
    error: dict[str, str] | None
    profile_id: str | None
    consent_statement: str
    tries_left: int
    created_at: str
    expires_at: str

    @classmethod
    def of(cls, invitation: Invitation) -> "InvitationView":
        profile = invitation.profile
        return cls(
            id=invitation.id,
            name=invitation.name,
            status=invitation.status,
            progress=round(profile.progress, 2) if profile else 0,
            error=profile.error if profile and profile.status == "failed" else None,
            profile_id=invitation.profile_id,
            consent_statement=STATEMENT,
            tries_left=invitation.tries_left,
            created_at=timestamp(invitation.created_at),
            expires_at=timestamp(invitation.expires_at),
        )


class StaffInvitationView(InvitationView):
    vouched_by: str

    @classmethod
    def of(cls, invitation: Invitation) -> "StaffInvitationView":
        return cls(**dict(InvitationView.of(invitation)), vouched_by=invitation.vouched_by)


class NewInvitation(StaffInvitationView):
    token: str
    url: str
