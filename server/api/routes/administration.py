"""What was done with the keys, and the key that signs."""

from typing import Annotated

from fastapi import APIRouter, Query

from server.api.access import Admin
from server.api.bodies import ListQuery
from server.reports.report import PublishedKeys
from server.runtime import Injected
from server.sessions.views import AuditView, Listing
from storage.audit import AuditFilter

router = APIRouter(prefix="/v1", tags=["administration"])


class AuditQuery(ListQuery, AuditFilter):
    pass


@router.get("/audit")
def list_audit_entries(
    _: Admin, query: Annotated[AuditQuery, Query()], services: Injected
) -> Listing[AuditView]:
    """List the audit log."""
    page = services.audit.page(query.paging(), query)
    return Listing(data=[*map(AuditView.of, page.rows)], next_cursor=page.next_cursor)


@router.get("/signing-key")
def get_signing_key(services: Injected) -> PublishedKeys:
    """Get the public key with which reports are verified, and those of earlier secrets."""
    return services.reports.public_keys()
