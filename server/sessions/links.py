"""A session's tokens. They change under its lock, so that only the last renewal holds."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import delete

from common.times import now
from server.auth.credentials import new_token
from server.sessions.journal import Change, Journal, require_person
from server.tables import Credential, Role

TOKENS_OUTLAST_BY = timedelta(days=1)  # for a call that begins late, and for its review
SHARED_LINK_LIFETIME = timedelta(days=1)

_SHORTEST_SHOWN = timedelta(milliseconds=1)


@dataclass(frozen=True)
class TokenSet:
    caller: str
    agent: str
    viewer: str
    issued_at: datetime


class SessionLinks:
    """Issues tokens for the holder of one key. Revoking the key ends all but the caller's."""

    def __init__(self, changes: Journal, key_id: str | None = None) -> None:
        self._journal = changes
        self._key_id = key_id

    def issue(self, session_id: str, ends_the_earlier: bool = False) -> TokenSet:
        """A token for each party."""
        with self._journal.change(session_id) as change:
            session = change.session
            require_person(session)
            issued_at = session.tokens_issued_at or now()
            if ends_the_earlier:
                change.db.execute(delete(Credential).filter_by(subject=session_id))
                issued_at = max(now(), issued_at + _SHORTEST_SHOWN)  # replicas' clocks may differ
            session.tokens_issued_at = issued_at
            until = max(session.expires_at, now()) + TOKENS_OUTLAST_BY
            return TokenSet(
                caller=self._add(change, "caller", until),
                agent=self._add(change, "session_agent", until),
                viewer=self._add(change, "viewer", until),
                issued_at=issued_at,
            )

    def share(self, session_id: str) -> tuple[str, datetime]:
        """One more viewer's token, and its expiry."""
        with self._journal.change(session_id) as change:
            require_person(change.session)
            until = now() + SHARED_LINK_LIFETIME
            return self._add(change, "viewer", until), until

    def _add(self, change: Change, role: Role, until: datetime) -> str:
        row, secret = new_token(role, change.session.id, until)
        row.issued_by = None if role == "caller" else self._key_id
        change.db.add(row)
        return secret
