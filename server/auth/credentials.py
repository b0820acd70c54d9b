"""API keys and tokens. Only their hashes are stored."""

import hashlib
import hmac
import secrets
from collections.abc import Collection
from datetime import datetime, timedelta

from pydantic import SecretStr
from sqlalchemy import delete, or_, select
from sqlalchemy.exc import IntegrityError

from common.errors import MienError
from common.ids import new_id
from common.times import now
from server.tables import AuditEntry, Credential, Role
from storage.database import Database

SIGN_IN_LIFETIME = timedelta(hours=12)
STAFF: tuple[Role, ...] = ("admin", "agent")
DECIDERS: tuple[Role, ...] = (*STAFF, "session_agent")
WATCHERS: tuple[Role, ...] = (*DECIDERS, "viewer")
PARTIES: tuple[Role, ...] = (*WATCHERS, "caller")  # to a session
FIRST_KEY = "first key"
_FIRST_ENTRY = f"log_{0:024}"  # of replicas that start together, only one can store it

_WANTED: dict[Role, str] = {
    "admin": "an admin's key",
    "agent": "an agent's key",
    "monitor": "a monitor's key",
    "session_agent": "this session's agent token",
    "viewer": "this session's viewer token",
    "caller": "this session's caller token",
    "invitee": "this enrolment link's token",
    "sign_in": "the code of a sign-in link",
}


class Credentials:
    def __init__(self, database: Database, configured_key: SecretStr | None) -> None:
        self._database = database
        self._configured = (
            digest_of_secret(configured_key.get_secret_value()) if configured_key else None
        )

    def issue(self, role: Role, name: str, expires_at: datetime | None) -> tuple[str, str]:
        """Its id and its secret."""
        row, secret = _new(role, name)
        row.expires_at = expires_at
        with self._database.begin() as db:
            db.add(row)
        return row.id, secret

    def issue_token(self, role: Role, subject: str, expires_at: datetime) -> str:
        row, secret = new_token(role, subject, expires_at)
        with self._database.begin() as db:
            db.add(row)
        return secret

    def issue_first_key(self, actor: str) -> str | None:
        """A lasting admin's key, once: revoking it must not bring another."""
        with self._database() as db:
            was_issued = db.scalar(select(AuditEntry.id).filter_by(action="key.create.first"))
        if was_issued or self._configured:
            return None
        row, secret = _new("admin", FIRST_KEY)
        entry = AuditEntry(id=_FIRST_ENTRY, actor=actor, action="key.create.first", subject=row.id)
        try:
            with self._database.begin() as db:
                db.add_all([row, entry])
        except IntegrityError:
            return None
        return secret

    def still_holds(self, digest: str) -> bool:
        return self._find(digest) is not None

    def valid_keys(self) -> list[Credential]:
        query = select(Credential).filter_by(subject=None).order_by(Credential.created_at)
        with self._database() as db:
            return [key for key in db.scalars(query) if self._is_valid(key)]

    def revoke(self, key_id: str) -> None:
        """Ends a key and the tokens that depend on it."""
        named = or_(Credential.id == key_id, Credential.issued_by == key_id)
        with self._database.begin() as db:
            db.execute(delete(Credential).where(named))

    def authorise(
        self, secret: str | None, roles: Collection[Role], subject: str | None
    ) -> Credential:
        """That of a secret which may act in one of `roles`. A token serves its own subject."""
        credential = self._find(digest_of_secret(secret)) if secret else None
        if credential is None:
            raise MienError(
                "unauthorized",
                "The API key or token is missing, wrong or expired. Send a valid one as "
                "`Authorization: Bearer`, or ask for a new link.",
            )
        if credential.role not in roles or credential.subject not in (None, subject):
            wanted = " or ".join(_WANTED[role] for role in roles)
            raise MienError("forbidden", f"This request needs {wanted}.")
        return credential

    def _find(self, digest: str) -> Credential | None:
        if self._configured and hmac.compare_digest(digest, self._configured):
            return Credential(digest=digest, role="admin", name="MIEN_API_KEY")
        with self._database() as db:
            found = db.scalar(select(Credential).filter_by(digest=digest))
        return found if found and self._is_valid(found) else None

    def _is_valid(self, credential: Credential) -> bool:
        if credential.expires_at:
            return credential.expires_at > now()
        return not (self._configured and credential.name == FIRST_KEY)


def new_token(role: Role, subject: str, expires_at: datetime) -> tuple[Credential, str]:
    """A link's credential, which is not stored yet, and its secret."""
    row, secret = _new(role, f"{role.removeprefix('session_')} link")
    row.subject = subject
    row.expires_at = expires_at
    return row, secret


def _new(role: Role, name: str) -> tuple[Credential, str]:
    secret = f"mien_{role}_{secrets.token_urlsafe(32)}"
    return Credential(
        id=new_id("key"), digest=digest_of_secret(secret), role=role, name=name
    ), secret


def digest_of_secret(secret: str) -> str:
    """The stored secrets are random and long, so a fast hash is enough."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
