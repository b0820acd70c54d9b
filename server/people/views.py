"""Profiles and enrolment links as the API and the command line show them."""

from pydantic import BaseModel, Field

from common.times import timestamp
from profiles.additions import Addition, additions_of
from profiles.consent import STATEMENT, Origin
from profiles.duplicates import Duplicate
from profiles.strength import Strength, strength_of
from profiles.tables import UNFITTED, Profile, Status
from server.people.enrolment_links import Invitation, LinkStatus
from server.sessions.events import Timestamp
from server.sessions.views import DUPLICATES, Consent, EnrolmentError


class ProfileView(BaseModel):
    """One enrolled person."""

    id: str
    name: str = Field(description="Two people may share a name.")
    reference: str | None = Field(description="Your own id for the person.")
    status: Status = Field(description="`suspended` if the first contact that made it is rejected.")
    adding_clips: bool = Field(description="Added videos or a call are being measured.")
    refitting: bool = Field(description="Clips were taken out, and no call can begin yet.")
    progress: float = Field(description="Of the measuring, from 0 to 1.")
    error: EnrolmentError | None = Field(description="If it is `ready`: of the last added videos.")
    created_at: Timestamp
    speech_seconds: float | None = Field(description="The usable speech that it was made from.")
    consent: Consent
    enrolments: list[Origin] = Field(description="How each part came, and who vouched for it.")
    additions: list[Addition] = Field(description="The later parts. A call counts as one clip.")
    features_version: int | None = Field(description="The version of its oldest measurements.")
    strength: Strength | None = Field(
        description="Null while it is not fitted. In a list, also for a moment after an upgrade."
    )
    advice: str | None = Field(description="The messages of its `strength.improvements`, joined.")
    duplicates: list[Duplicate] = Field(description=DUPLICATES)
    checkpoint: str | None = Field(description="The id of the weights that made it.")
    basis: str | None = Field(description="The id of the expression basis that made it.")

    @classmethod
    def of(cls, profile: Profile) -> "ProfileView":
        created_at = timestamp(profile.created_at)
        strength = strength_of(profile)
        improvements = strength.improvements if strength else []
        return cls(
            id=profile.id,
            name=profile.name,
            reference=profile.case_reference,
            status=profile.status,
            adding_clips=profile.status == "ready" and bool(profile.pending),
            refitting=profile.checkpoint == UNFITTED,
            progress=round(profile.progress, 2),
            error=_error_of(profile),
            created_at=created_at,
            speech_seconds=profile.speech_seconds,
            consent=Consent(
                at=created_at, statement=profile.consent_statement, via=profile.consent_via
            ),
            enrolments=[Origin.model_validate(origin) for origin in profile.enrolments],
            additions=additions_of(profile),
            features_version=profile.features_version,
            strength=strength,
            advice=" ".join(one.message for one in improvements) or None,
            duplicates=[Duplicate.model_validate(x) for x in profile.duplicates or ()],
            checkpoint=profile.checkpoint or None,
            basis=profile.basis,
        )


class InvitationView(BaseModel):
    """An enrolment link, as its holder sees it."""

    id: str
    name: str
    status: LinkStatus = Field(description="After an upload, the status of its profile.")
    progress: float = Field(description="Of the measuring, from 0 to 1.")
    error: EnrolmentError | None
    profile_id: str | None
    consent_statement: str = Field(description="What the person must agree to.")
    language: str | None = Field(description="As it was asked for.")
    tries_left: int
    created_at: Timestamp
    expires_at: Timestamp

    @classmethod
    def of(cls, invitation: Invitation) -> "InvitationView":
        profile = invitation.profile
        return cls(
            id=invitation.id,
            name=invitation.name,
            status=invitation.status,
            progress=round(profile.progress, 2) if profile else 0,
            error=_error_of(profile) if profile and profile.status == "failed" else None,
            profile_id=invitation.profile_id,
            consent_statement=STATEMENT,
            language=invitation.language,
            tries_left=invitation.tries_left,
            created_at=timestamp(invitation.created_at),
            expires_at=timestamp(invitation.expires_at),
        )


class StaffInvitationView(InvitationView):
    """An enrolment link."""

    vouched_by: str = Field(description="The name of the key that made it.")
    reference: str | None = Field(description="Your own id for the person. Their profile gets it.")

    @classmethod
    def of(cls, invitation: Invitation) -> "StaffInvitationView":
        return cls(
            **dict(InvitationView.of(invitation)),
            vouched_by=invitation.vouched_by,
            reference=invitation.case_reference,
        )


class NewInvitation(StaffInvitationView):
    """An enrolment link with its token, which cannot be read again later."""

    token: str
    url: str = Field(description="mien's enrolment page, with the token.")


def _error_of(profile: Profile) -> EnrolmentError | None:
    return EnrolmentError(**profile.error) if profile.error else None
