"""Links by which a person enrols themselves, once."""

from datetime import datetime, timedelta

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, Session, mapped_column, relationship

from detector.errors import MienError
from profiles.consent import Origin, begin_profile
from profiles.database import Database, Table, locked, new_id, now
from profiles.jobs import EnrolmentJobs
from profiles.names import checked_name
from profiles.tables import Profile
from profiles.uploads import Uploads
from profiles.vault import SealedText

MAX_TRIES = 5


class Invitation(Table):
    """An enrolment link."""

    __tablename__ = "invitations"

    id: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(SealedText)
    vouched_by: Mapped[str]
    expires_at: Mapped[datetime] = mapped_column(index=True)
    uploads: Mapped[int]
    profile_id: Mapped[str | None] = mapped_column(
        ForeignKey("profiles.id", ondelete="CASCADE"), index=True
    )

    profile: Mapped[Profile | None] = relationship(lazy="joined")


class Invitations:
    def __init__(self, database: Database, jobs: EnrolmentJobs) -> None:
        self._database, self._jobs = database, jobs

    def create(self, name: str, vouched_by: str, lifetime: timedelta) -> Invitation:
        invitation = Invitation(id=new_id("enr"), name=checked_name(name), vouched_by=vouched_by)
        invitation.expires_at, invitation.uploads = now() + lifetime, 0
        with self._database.begin() as db:
            db.add(invitation)
        return self.get(invitation.id)

    def get(self, invitation_id: str) -> Invitation:
        with self._database() as db:
            return _found(db.get(Invitation, invitation_id))

    def use(self, invitation: Invitation, consent: bool, files: Uploads) -> Invitation:
        origin = Origin(method="link", vouched_by=invitation.vouched_by)
        profile = begin_profile(invitation.name, consent, origin)

        def claim(db: Session) -> None:
            current = _found(locked(db, Invitation, invitation.id))
            require_open(current)
            failed, current.profile = current.profile, profile
            current.uploads += 1
            db.flush()
            if failed:
                db.delete(failed)

        self._jobs.submit(profile, files, claim)
        return self.get(invitation.id)


def require_open(invitation: Invitation) -> None:
    is_taken = invitation.profile and invitation.profile.status != "failed"
    if is_taken or invitation.uploads >= MAX_TRIES:
        raise MienError("link_used", "This link has been used. Ask its sender for a new one.")


def _found(invitation: Invitation | None) -> Invitation:
    if invitation is None:
        raise MienError("enrolment_not_found", "There is no such enrolment link. Make a new one.")
    return invitation
