"""Consent to an enrolment, and the record of who vouched for the footage."""

from typing import Literal

from pydantic import BaseModel, Field

from common.errors import MienError
from common.ids import new_id
from common.times import now, timestamp
from profiles.names import checked_name
from profiles.tables import Profile

STATEMENT = (
    "The person in these videos agrees that mien may store measurements of their face and voice, "
    "to verify them on later calls and to notice if the same face is enrolled again."
)

MAX_REFERENCE_LENGTH = 200

Method = Literal["upload", "cli", "link", "first_contact", "unattended", "call"]
_CONSENT_VIA: dict[Method, str] = {
    "upload": "api",
    "first_contact": "api",
    "cli": "cli",
    "unattended": "link",
    "link": "link",
}


class Origin(BaseModel):
    at: str = Field(default_factory=lambda: timestamp(now()))
    method: Method
    vouched_by: str
    session_id: str | None = Field(default=None, description="If the method is `call`.")


def require_consent(consent: bool, origin: Origin) -> None:
    if not consent:
        remedy = "add --consent" if origin.method == "cli" else "send consent=true"
        raise MienError(
            "consent_required", f"Enrolment needs consent. If this is true, {remedy}: {STATEMENT}"
        )


def begin_profile(
    name: str, consent: bool, origin: Origin, reference: str | None = None
) -> Profile:
    """A profile that is not stored yet, with the record of its consent."""
    require_consent(consent, origin)
    if len(reference or "") > MAX_REFERENCE_LENGTH:
        raise MienError(
            "invalid_request", f"A reference may have up to {MAX_REFERENCE_LENGTH} characters."
        )
    return Profile(
        id=new_id("prof"),
        name=checked_name(name),
        case_reference=reference or None,
        status="processing",
        created_at=now(),
        last_used_at=now(),
        consent_statement=STATEMENT,
        consent_via=_CONSENT_VIA[origin.method],
        enrolments=[],
        addition_sizes=[],
        pending=origin.model_dump(),
        pending_since=now(),
        progress=0.0,
        upload_names=[],
        attempts=0,
    )
