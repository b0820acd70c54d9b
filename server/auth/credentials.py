"""API keys, tokens and sign-in codes. Only their hashes are stored."""

import hashlib
import hmac
import secrets
from collections.abc import Collection
from contextlib import suppress
from datetime import datetime, timedelta

from pydantic import SecretStr
from sqlalchemy import delete, or_, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from common.errors import MienError
from common.ids import new_id
from common.times import now
from profiles.names import checked_name
from server.tables import Credential, Role
from storage import audit
from storage.audit import AuditEntry
from storage.database import Database

SIGN_IN_LIFETIME = timedelta(hours=12)
CODE_LIFETIME = timedelta(minutes=15)
MAX_KEY_DAYS = 3650
STAFF: tuple[Role, ...] = ("admin", "agent")
READERS: tuple[Role, ...] = (*STAFF, "reviewer")  # of every session and profile
DECIDERS: tuple[Role, ...] = (*STAFF, "session_agent")
WATCHERS: tuple[Role, ...] = (*DECIDERS, "reviewer", "viewer")
PARTIES: tuple[Role, ...] = (*WATCHERS, "caller")  # to a session
FIRST_KEY = "first key"
OPERATOR = "the operator"
SIGNED_IN = " (single sign-on)"  # ends the name of a person from the provider, and no other
_FIRST_ENTRY = f"log_{0:024}"  # of replicas that start together, only one can store it

_WANTED: dict[Role, str] = {
    "admin": "an admin's key",
    "agent": "an agent's key",
    "reviewer": "a reviewer's key",
    "monitor": "a monitor's key",
    "session_agent": "this session's agent token",
    "viewer": "this session's viewer token",
    "caller": "this session's caller token",
    "invitee": "this enrolment link's token",
    "sign_in": "the code of a sign-in link",
}


class Credentials:
    """Makes, checks and revokes them. `configured_key` is MIEN_API_KEY, which is not stored."""

    def __init__(self, database: Database, configured_key: SecretStr | None) -> None:
        self._database = database
        self._configured = (
            digest_of_secret(configured_key.get_secret_value()) if configured_key else None
        )

    def create_key(
        self, role: Role, name: str, lifetime: timedelta | None, actor: str
    ) -> tuple[Credential, str]:
        """Makes a key whose name no other has. Gives it and its secret."""
        name = checked_name(name)
        if name.endswith(SIGNED_IN):
            raise MienError("name_taken", f"Only a sign-in's name may end in{SIGNED_IN}.")
        if name in (FIRST_KEY, *(key.name for key in self.valid_keys())):
            raise MienError("name_taken", f"A key is named {name!r} already. Choose another name.")
        with self._database.begin() as db:
            key, secret = _add(db, role, name, now() + lifetime if lifetime else None)
            audit.record(db, actor, f"key.create.{role}", key.id)
        return key, secret

    def issue(self, role: Role, name: str, expires_at: datetime | None) -> tuple[str, str]:
        """Makes a key for mien's own use, which is not audited. Gives its id and its secret."""
        with self._database.begin() as db:
            key, secret = _add(db, role, name, expires_at)
        return key.id, secret

    def issue_first_key(self, actor: str) -> str | None:
        """Makes a lasting admin's key, once: revoking it must not bring another."""
        action = "key.create.first"
        with suppress(IntegrityError), self._database.begin() as db:
            if self._configured or db.scalar(select(AuditEntry.id).filter_by(action=action)):
                return None
            key, secret = _add(db, "admin", FIRST_KEY, None)
            db.add(AuditEntry(id=_FIRST_ENTRY, actor=actor, action=action, subject=key.id))
            db.flush()
            return secret
        return None

    def issue_code(self, actor: str | None = None) -> str:
        """Makes the code of a sign-in link. It is audited if someone asked for it."""
        with self._database.begin() as db:
            if actor:
                audit.record(db, actor, "key.create.link", "installation")
            return _add(db, "sign_in", "sign-in link", now() + CODE_LIFETIME)[1]

    def sign_in(self, code: Credential) -> tuple[str, datetime]:
        """Uses up a code. Gives an admin's key for one working day, and its expiry."""
        expires_at = now() + SIGN_IN_LIFETIME
        with self._database.begin() as db:
            if not db.scalar(delete(Credential).filter_by(id=code.id).returning(Credential.id)):
                raise MienError(
                    "unauthorized", "This sign-in link was used already. Ask for a new link."
                )
            key, secret = _add(db, "admin", OPERATOR, expires_at)
            audit.record(db, OPERATOR, "key.create.sign_in", key.id)
        return secret, expires_at

    def sign_in_as(self, role: Role, person: str) -> tuple[str, datetime]:
        """The same, for a person whom the provider has vouched for."""
        expires_at = now() + SIGN_IN_LIFETIME
        with self._database.begin() as db:
            key, secret = _add(db, role, person + SIGNED_IN, expires_at)
            audit.record(db, key.name, f"key.sign_in.{role}", key.id)
        return secret, expires_at

    def sign_out(self, key: Credential) -> None:
        """Deletes such a key. Unlike a revocation, it leaves the tokens that the key made."""
        if key.name.endswith(SIGNED_IN):
            with self._database.begin() as db:
                db.execute(delete(Credential).filter_by(id=key.id))

    def still_holds(self, digest: str) -> bool:
        return self._find(digest) is not None

    def valid_keys(self) -> list[Credential]:
        query = select(Credential).filter_by(subject=None).order_by(Credential.created_at)
        with self._database() as db:
            return [key for key in db.scalars(query) if self._is_valid(key)]

    def revoke(self, key_id: str, actor: str | None = None) -> None:
        """Ends a key and the tokens that depend on it."""
        named = or_(Credential.id == key_id, Credential.issued_by == key_id)
        with self._database.begin() as db:
            db.execute(delete(Credential).where(named))
            if actor:
                audit.record(db, actor, "key.revoke", key_id)

    def authorise(
        self, secret: str | None, roles: Collection[Role], subject: str | None
    ) -> Credential:
        """Finds a secret's credential. It must have one of `roles`, and a token this `subject`."""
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


def add_token(
    db: Session, role: Role, subject: str, expires_at: datetime, issued_by: str | None = None
) -> str:
    """Adds a token for one session or enrolment link, and gives its secret."""
    token, secret = _add(db, role, f"{role.removeprefix('session_')} link", expires_at)
    token.subject = subject
    token.issued_by = issued_by
    return secret


def _add(db: Session, role: Role, name: str, expires_at: datetime | None) -> tuple[Credential, str]:
    secret = f"mien_{role}_{secrets.token_urlsafe(32)}"
    digest = digest_of_secret(secret)
    row = Credential(id=new_id("key"), digest=digest, role=role, name=name, expires_at=expires_at)
    db.add(row)
    return row, secret


def digest_of_secret(secret: str) -> str:
    """The stored secrets are random and long, so a fast hash is enough."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
