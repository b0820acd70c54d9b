"""Links by which a person enrols themselves, once."""

from contextlib import suppress
from datetime import datetime, timedelta
from typing import Literal

from sqlalchemy import ColumnElement, Connection, ForeignKey, delete, event, select, update
from sqlalchemy.orm import Mapped, Session, mapped_column, relationship

from common.errors import MienError
from common.ids import new_id
from common.text import without_hidden
from common.times import now
from profiles.consent import STATEMENT, Origin, begin_profile
from profiles.jobs import EnrolmentJobs
from profiles.names import checked_name
from profiles.tables import Profile, Status
from profiles.uploads import Uploads
from server.auth.credentials import Credentials, add_token
from server.tables import Credential
from storage import audit
from storage.database import Database, Table, locked
from storage.encryption import SealedText
from storage.paging import DateFilter, Listed, Page, Paging, is_named

MAX_TRIES = 5
TIME_TO_READ_THE_OUTCOME = timedelta(hours=12)  # after an upload, even if the link has expired

LinkStatus = Literal["open", "expired", Status]


class Invitation(Listed, Table):
    """An enrolment link."""

    __tablename__ = "invitations"

    name: Mapped[str] = mapped_column(SealedText)
    case_reference: Mapped[str | None] = mapped_column(index=True)  # for its profile
    language: Mapped[str | None]
    vouched_by: Mapped[str]
    maker: Mapped[str | None] = mapped_column(SealedText)  # its key's digest, if that was recorded
    is_maker_permanent: Mapped[bool]  # the key has no expiry, so if it fails it was revoked
    expires_at: Mapped[datetime] = mapped_column(index=True)
    uploads: Mapped[int]
    profile_id: Mapped[str | None] = mapped_column(
        ForeignKey("profiles.id", ondelete="CASCADE"), index=True
    )

    profile: Mapped[Profile | None] = relationship(lazy="joined")

    @property
    def status(self) -> LinkStatus:
        if self.profile:
            return self.profile.status
        if self.uploads:
            return "failed"
        return "open" if self.expires_at > now() else "expired"

    @property
    def tries_left(self) -> int:
        """How many more uploads it takes, provided that the last one is refused."""
        is_over = self.expires_at <= now() or self.status in ("ready", "suspended")
        return 0 if is_over else MAX_TRIES - self.uploads

    @classmethod
    def has_status(cls, status: LinkStatus) -> ColumnElement[bool]:
        is_unused = cls.uploads == 0
        match status:
            case "open":
                return is_unused & (cls.expires_at > now())
            case "expired":
                return is_unused & (cls.expires_at <= now())
            case "failed":
                return ~is_unused & ~cls.profile.has(Profile.status != "failed")
        return cls.profile.has(status=status)


@event.listens_for(Profile, "before_delete")
def _keep_the_link_of_a_failure(_mapper: object, db: Connection, profile: Profile) -> None:
    """A link goes with the profile that it made, but a refused upload has not used it up."""
    if profile.status == "failed":
        db.execute(update(Invitation).filter_by(profile_id=profile.id).values(profile_id=None))


class InvitationFilter(DateFilter):
    reference: str | None = None
    search: str | None = None
    status: LinkStatus | None = None


class Invitations:
    """Makes, finds, uses and withdraws enrolment links."""

    def __init__(self, database: Database, jobs: EnrolmentJobs, credentials: Credentials) -> None:
        self._database = database
        self._jobs = jobs
        self._credentials = credentials

    def create(
        self,
        name: str,
        maker: Credential,
        lifetime: timedelta,
        reference: str | None = None,
        language: str | None = None,
    ) -> tuple[Invitation, str]:
        """Gives the new link and its token."""
        invitation = Invitation(
            id=new_id("enr"),
            name=checked_name(name),
            case_reference=reference or None,
            language=language,
            vouched_by=maker.name,
            maker=maker.digest,
            is_maker_permanent=maker.expires_at is None,
            expires_at=now() + lifetime,
            uploads=0,
            profile=None,
        )
        with self._database.begin() as db:
            db.add(invitation)
            audit.record(db, maker.name, "enrolment.create", invitation.id)
            return invitation, add_token(db, "invitee", invitation.id, invitation.expires_at)

    def get(self, invitation_id: str) -> Invitation:
        with self._database() as db:
            invitation = _found(db.get(Invitation, invitation_id))
        if invitation.is_maker_permanent and self._is_revoked(invitation.maker):
            raise _not_found()
        return invitation

    def page(self, paging: Paging, only: InvitationFilter) -> Page[Invitation]:
        conditions = only.conditions(Invitation)
        permanent = select(Invitation.maker).filter_by(is_maker_permanent=True).distinct()
        with self._database() as db:
            makers = db.scalars(permanent).all()
            if only.search:
                conditions.append(is_named(db, Invitation, only.search))
        if revoked := [maker for maker in makers if self._is_revoked(maker)]:
            conditions.append(Invitation.maker.is_(None) | Invitation.maker.not_in(revoked))
        if only.status:
            conditions.append(Invitation.has_status(only.status))
        return paging.of(self._database, Invitation, *conditions, case_reference=only.reference)

    def use(
        self, invitation: Invitation, consent: bool, files: Uploads, shown: str = STATEMENT
    ) -> Invitation:
        origin = Origin(method="link", vouched_by=invitation.vouched_by)
        # A link from an earlier version may have a name that a profile can no longer take.
        name = without_hidden(invitation.name)
        profile = begin_profile(name, consent, origin, invitation.case_reference)
        profile.consent_statement = shown
        self.get(invitation.id)  # its maker may have been revoked during the upload

        def claim(db: Session) -> None:
            current = _found(locked(db, Invitation, invitation.id))
            require_open(current)
            current.profile = profile
            current.uploads += 1
            until = max(current.expires_at, now() + TIME_TO_READ_THE_OUTCOME)
            db.execute(update(Credential).filter_by(subject=current.id).values(expires_at=until))

        self._jobs.submit(profile, files, claim)
        return self.get(invitation.id)

    def withdraw(self, invitation_id: str, actor: str) -> None:
        """Deletes the link. A video that it brought and that is still being measured goes too."""
        with self._database.begin() as db:
            # The profile is locked first, as everywhere else.
            if profile_id := db.scalar(select(Invitation.profile_id).filter_by(id=invitation_id)):
                locked(db, Profile, profile_id)
            invitation = _found(locked(db, Invitation, invitation_id))
            if invitation.status in ("ready", "suspended"):
                raise MienError(
                    "link_used",
                    "This link has made a profile, and cannot be used again. If the wrong person "
                    "enrolled, an admin can erase that profile.",
                )
            db.delete(invitation)
            db.execute(delete(Credential).filter_by(subject=invitation_id))
            audit.record(db, actor, "enrolment.withdraw", invitation_id)
            if profile := invitation.profile:
                db.delete(profile)
                if profile.status == "processing":
                    audit.record(db, actor, "profile.create.withdrawn", profile.id)
        if profile:
            self._jobs.discard_uploads(profile)

    def revoke_with_links(self, key: Credential, actor: str) -> int:
        """Revokes a key, and withdraws the links that it made. Gives their number."""
        by_name = Invitation.maker.is_(None) & (Invitation.vouched_by == key.name)
        made = select(Invitation.id).where((Invitation.maker == key.digest) | by_name)
        with self._database() as db:
            ids = db.scalars(made).all()
        withdrawn = 0
        for invitation_id in ids:
            with suppress(MienError):  # it has made its profile, or is gone already
                self.withdraw(invitation_id, actor)
                withdrawn += 1
        self._credentials.revoke(key.id, actor)
        return withdrawn

    def _is_revoked(self, maker: str | None) -> bool:
        """MIEN_API_KEY and the first key are revoked by a change of setting, which tells nobody."""
        return maker is not None and not self._credentials.still_holds(maker)


def require_open(invitation: Invitation) -> None:
    if invitation.status not in ("open", "failed", "expired"):
        cause = "This link has been used."
    elif invitation.expires_at <= now():
        cause = "This link has expired."
    elif not invitation.tries_left:
        cause = f"This link has had all its {MAX_TRIES} tries."
    else:
        return
    raise MienError("link_used", f"{cause} Ask its sender for a new one.")


def _found(invitation: Invitation | None) -> Invitation:
    if invitation is None:
        raise _not_found()
    return invitation


def _not_found() -> MienError:
    return MienError(
        "enrolment_not_found", "There is no such enrolment link, or it has been withdrawn."
    )
