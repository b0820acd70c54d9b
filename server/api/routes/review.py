"""The overview of sessions, and each list as a spreadsheet."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from profiles.service import ProfileFilter
from server.api.access import Admin, Reader, Staff
from server.api.bodies import StrictQuery
from server.people.enrolment_links import InvitationFilter
from server.review import spreadsheets
from server.review.overview import Overview, Period, overview
from server.runtime import Injected
from server.services import Services
from server.sessions.store import SessionFilter
from server.tables import Credential
from storage import audit
from storage.audit import AuditFilter
from storage.paging import Page, Paging
from streaming.verdict.result import REASON_CODES, NextStep, Reason

router = APIRouter(prefix="/v1", tags=["review"])


class CsvResponse(StreamingResponse):
    media_type = "text/csv"


class ReasonView(BaseModel):
    """A reason why a session is not `genuine`."""

    code: str
    message: str
    next_step: NextStep


class PeriodQuery(StrictQuery, Period):
    pass


class AllSessions(StrictQuery, SessionFilter):
    pass


class AllProfiles(StrictQuery, ProfileFilter):
    pass


class AllLinks(StrictQuery, InvitationFilter):
    pass


class AllEntries(StrictQuery, AuditFilter):
    pass


_csv = partial(router.get, response_class=CsvResponse, status_code=200)


@router.get("/overview")
def get_overview(_: Reader, query: Annotated[PeriodQuery, Query()], services: Injected) -> Overview:
    """Count sessions, verdicts and reasons by day."""
    return overview(services.database, query)


@router.get("/reasons")
def list_reasons(_: Reader) -> list[ReasonView]:
    """List the reasons by which sessions can be filtered."""
    reasons = (Reason.of(code, "past") for code in REASON_CODES)
    return [ReasonView(**dict(reason), next_step=reason.next_step) for reason in reasons]


@_csv("/sessions.csv")
def export_sessions(
    who: Reader, query: Annotated[AllSessions, Query()], services: Injected
) -> CsvResponse:
    """Export all the sessions that meet these filters, as CSV.

    A text that a spreadsheet could take for a formula, number or date has an apostrophe before it.
    """
    page_of = partial(services.sessions.page, only=query)
    return _export(services, who, "sessions", spreadsheets.SESSIONS, page_of)


@_csv("/profiles.csv")
def export_profiles(
    who: Reader, query: Annotated[AllProfiles, Query()], services: Injected
) -> CsvResponse:
    """Export the list of profiles, as CSV."""
    page_of = partial(services.profiles.page, only=query)
    return _export(services, who, "profiles", spreadsheets.PROFILES, page_of)


@_csv("/enrolments.csv")
def export_enrolment_links(
    who: Staff, query: Annotated[AllLinks, Query()], services: Injected
) -> CsvResponse:
    """Export the list of enrolment links, as CSV."""
    page_of = partial(services.invitations.page, only=query)
    return _export(services, who, "enrolments", spreadsheets.ENROLMENT_LINKS, page_of)


@_csv("/audit.csv")
def export_audit_log(
    who: Admin, query: Annotated[AllEntries, Query()], services: Injected
) -> CsvResponse:
    """Export the audit log, as CSV."""
    page_of = partial(services.audit.page, only=query)
    return _export(services, who, "audit", spreadsheets.AUDIT, page_of)


def _export(
    services: Services,
    who: Credential,
    name: str,
    columns: spreadsheets.Columns,
    page_of: Callable[[Paging], Page[Any]],
) -> CsvResponse:
    audit.record_alone(services.database, who.name, f"list.export.{name}", "installation")
    headers = {"Content-Disposition": f'attachment; filename="mien-{name}.csv"'}
    return CsvResponse(spreadsheets.as_csv(columns, page_of), headers=headers)
