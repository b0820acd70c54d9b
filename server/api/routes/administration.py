"""Who holds a key, what was done with the keys, and the key that signs."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel

from common.times import timestamp
from server.api.access import Admin, Reader, allow
from server.api.bodies import ListQuery
from server.reports.signing import SigningKey
from server.runtime import Injected
from server.sessions.events import Timestamp
from server.sessions.views import AuditView, Listing
from server.tables import Credential, Role
from storage.audit import AuditFilter

router = APIRouter(prefix="/v1", tags=["administration"])


class AuditQuery(ListQuery, AuditFilter):
    pass


class Me(BaseModel):
    role: Role
    name: str


class SignedIn(BaseModel):
    key: str
    expires_at: Timestamp


@router.post("/sign-in")
def sign_in(code: Annotated[Credential, allow("sign_in")], services: Injected) -> SignedIn:
    """Exchange the code of a one-time sign-in link for an admin's key that lasts 12 hours."""
    key, expires_at = services.credentials.sign_in(code)
    return SignedIn(key=key, expires_at=timestamp(expires_at))


@router.get("/me")
def get_own_key(who: Reader) -> Me:
    """Get the role and the name of the key that asks."""
    return Me(role=who.role, name=who.name)


@router.get("/audit")
def list_audit_entries(
    _: Admin, query: Annotated[AuditQuery, Query()], services: Injected
) -> Listing[AuditView]:
    """List the audit log."""
    page = services.audit.page(query.paging(), query)
    return Listing(data=[*map(AuditView.of, page.rows)], next_cursor=page.next_cursor)


@router.get("/signing-key")
def get_signing_key(services: Injected) -> SigningKey:
    """Get the public key with which reports are verified."""
    return SigningKey.of(services.keyring.signing_key)
