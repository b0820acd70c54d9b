"""API keys and session tokens. Only their hashes are stored."""

import hashlib
import hmac
import secrets
from datetime import timedelta

from pydantic import SecretStr
from sqlalchemy import delete, select

from detector.errors import MienError
from profiles.database import Database, now
from server.tables import Credential, Role

SIGN_IN_LIFETIME = timedelta(hours=12)
TOKEN_LIFETIME = timedelta(hours=24)


class Credentials:
    def __init__(self, database: Database, configured_key: SecretStr | None) -> None:
        self._database = database
        self._configured = _digest(configured_key.get_secret_value()) if configured_key else None

    def issue(self, role: Role, lifetime: timedelta | None, session_id: str | None = None) -> str:
        secret = f"mien_{role}_{secrets.token_urlsafe(32)}"
        expiry = now() + lifetime if lifetime is not None else None
        with self._database.begin() as db:
            db.add(
                Credential(
                    digest=_digest(secret), role=role, session_id=session_id, expires_at=expiry
                )
            )
        return secret

    def issue_first_key(self) -> str | None:
        """A lasting API key, unless there is one already."""
        with self._database() as db:
            lasting = db.scalar(select(Credential).filter_by(role="key", expires_at=None))
        return None if lasting or self._configured else self.issue("key", None)

    def renew_tokens(self, session_id: str) -> tuple[str, str]:
        """The caller's and the viewer's. Earlier ones stop working."""
        with self._database.begin() as db:
            db.execute(delete(Credential).filter_by(session_id=session_id))
        return (
            self.issue("caller", TOKEN_LIFETIME, session_id),
            self.issue("viewer", TOKEN_LIFETIME, session_id),
        )

    def authorise(self, secret: str | None, roles: set[Role], session_id: str | None) -> Role:
        """The role of a secret that may act in one of `roles`. A token serves its own session."""
        credential = self._find(secret) if secret else None
        if credential is None:
            raise MienError(
                "unauthorized",
                "The API key or token is missing, wrong or expired. Send a valid one as "
                "`Authorization: Bearer`, or ask for a new link.",
            )
        if credential.role not in roles or credential.session_id not in (None, session_id):
            wanted = (
                "the API key" if role == "key" else f"this session's {role} token"
                for role in sorted(roles)
            )
            raise MienError("forbidden", f"This request needs {' or '.join(wanted)}.")
        return credential.role

    def discard_expired(self) -> None:
        with self._database.begin() as db:
            db.execute(delete(Credential).where(Credential.expires_at < now()))

    def _find(self, secret: str) -> Credential | None:
        digest = _digest(secret)
        if self._configured and hmac.compare_digest(digest, self._configured):
            return Credential(role="key")
        with self._database() as db:
            found = db.get(Credential, digest)
        if found is None or found.expires_at is None:
            # Setting MIEN_API_KEY retires the key of the first start: the way to replace it.
            return None if self._configured else found
        return found if found.expires_at > now() else None


def _digest(secret: str) -> str:
    """The stored secrets are random and long, so a fast hash is enough."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
