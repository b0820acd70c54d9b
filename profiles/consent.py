"""No profile is begun without consent."""

from typing import Literal

from detector.errors import MienError
from profiles.database import new_id, now
from profiles.names import checked_name
from profiles.tables import Profile

STATEMENT = (
    "The person in these videos agrees that mien may store measurements of their face and voice, "
    "to verify them on later calls."
)

Channel = Literal["api", "cli"]
_HOW_TO_CONSENT: dict[Channel, str] = {"api": "send consent=true", "cli": "add --consent"}


def begin_profile(name: str, consent: bool, via: Channel) -> Profile:
    """A profile that is not stored yet, with the record of its consent."""
    if not consent:
        raise MienError(
            "consent_required",
            f"Enrolment needs consent. If this is true, {_HOW_TO_CONSENT[via]}: {STATEMENT}",
        )
    return Profile(
        id=new_id("prof"),
        name=checked_name(name),
        status="processing",
        created_at=now(),
        consent_statement=STATEMENT,
        consent_via=via,
        progress=0.0,
        upload_names=[],
        attempts=0,
    )
