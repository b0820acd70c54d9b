"""The operator's ways in that leave no lasting secret in a log: a key file and one-time links."""

from datetime import datetime, timedelta
from pathlib import Path

from sqlalchemy import delete

from common.errors import MienError
from common.files import sync
from common.times import now
from server.auth.credentials import SIGN_IN_LIFETIME
from server.tables import Credential
from server.workspace import Workspace

CODE_LIFETIME = timedelta(minutes=15)
OPERATOR = "the operator"


def store_key(path: Path, key: str) -> None:
    """Writes it to a new file that only its owner reads."""
    path.unlink(missing_ok=True)  # an old file would keep its permissions
    path.touch(mode=0o600, exist_ok=False)
    path.write_text(f"{key}\n")
    sync(path)


def issue_operator_key(workspace: Workspace) -> tuple[str, str, datetime]:
    """The id, the secret and the end of an admin's key for one working day."""
    expires_at = now() + SIGN_IN_LIFETIME
    return *workspace.credentials.issue("admin", OPERATOR, expires_at), expires_at


def issue_code(workspace: Workspace) -> str:
    """A secret that is good for one thing, once: `exchange`."""
    return workspace.credentials.issue("sign_in", "sign-in link", now() + CODE_LIFETIME)[1]


def exchange(workspace: Workspace, code: Credential) -> tuple[str, datetime]:
    """Uses up a code, and gives the operator's key and its end. Of parallel uses, one succeeds."""
    with workspace.database.begin() as db:
        taken = db.scalar(delete(Credential).filter_by(id=code.id).returning(Credential.id))
    if not taken:
        raise MienError("unauthorized", "This sign-in link was used already. Ask for a new link.")
    key_id, key, expires_at = issue_operator_key(workspace)
    workspace.audit.note(OPERATOR, "key.create.sign_in", key_id)
    return key, expires_at
