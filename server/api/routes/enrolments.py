"""/v1/enrolments: links by which people enrol themselves."""

import asyncio
from datetime import timedelta
from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, Field

from profiles.consent import STATEMENT
from server.api.access import Staff, allow
from server.api.bodies import (
    ListQuery,
    ShownLanguage,
    footage_of,
    footage_schema,
    json_body,
    json_schema,
)
from server.auth.credentials import STAFF
from server.languages.catalogues import LanguageTag
from server.people.enrolment_links import InvitationFilter, require_open
from server.people.views import InvitationView, NewInvitation, StaffInvitationView
from server.runtime import Injected
from server.sessions.store import DAY_SECONDS, CaseReference
from server.sessions.views import Listing
from server.tables import Credential

router = APIRouter(prefix="/v1/enrolments", tags=["enrolment links"])


class InvitationRequest(BaseModel, extra="forbid"):
    name: str
    reference: CaseReference = None
    language: LanguageTag = None
    expires_in: int = Field(3 * DAY_SECONDS, ge=1, le=30 * DAY_SECONDS, description="Seconds.")


class InvitationQuery(ListQuery, InvitationFilter):
    pass


@router.post("", status_code=201, openapi_extra=json_schema(InvitationRequest))
def create_enrolment_link(
    who: Staff,
    wanted: Annotated[InvitationRequest, json_body(InvitationRequest)],
    request: Request,
    services: Injected,
) -> NewInvitation:
    """Make a link by which a person enrols themselves.

    Send them its `url`. Whoever holds it can enrol under that name, once.
    """
    lifetime = timedelta(seconds=wanted.expires_in)
    link, token = services.invitations.create(
        wanted.name, who, lifetime, wanted.reference, wanted.language
    )
    url = f"{request.base_url}enrol#enrolment={link.id}&token={token}"
    return NewInvitation(**dict(StaffInvitationView.of(link)), token=token, url=url)


@router.get("")
def list_enrolment_links(
    _: Staff, query: Annotated[InvitationQuery, Query()], services: Injected
) -> Listing[StaffInvitationView]:
    """List enrolment links, without their tokens."""
    page = services.invitations.page(query.paging(), query)
    return Listing(data=[*map(StaffInvitationView.of, page.rows)], next_cursor=page.next_cursor)


@router.get("/{enrolment_id}")
def get_enrolment_link(
    who: Annotated[Credential, allow(*STAFF, "invitee")],
    enrolment_id: str,
    services: Injected,
    language: ShownLanguage = None,
) -> StaffInvitationView | InvitationView:
    """Get an enrolment link, and how its upload went.

    The link's token can read the outcome for 12 hours after an upload, even if the link has
    expired.
    """
    view = StaffInvitationView if who.role in STAFF else InvitationView
    link = services.invitations.get(enrolment_id)
    words = services.languages.consent([STATEMENT], language or link.language)
    if link.profile and link.status != "failed":
        words = link.profile.consent_statement
    return view.of(link).model_copy(update={"consent_statement": words})


@router.delete("/{enrolment_id}", status_code=204)
def withdraw_enrolment_link(who: Staff, enrolment_id: str, services: Injected) -> None:
    """Withdraw a link that has made no profile.

    A video that is being measured is discarded.
    """
    services.invitations.withdraw(enrolment_id, who.name)


@router.post(
    "/{enrolment_id}/upload",
    status_code=202,
    dependencies=[allow("invitee")],
    openapi_extra=footage_schema(),
)
async def upload_to_enrolment_link(
    enrolment_id: str, request: Request, services: Injected, language: ShownLanguage = None
) -> InvitationView:
    """Enrol through a link.

    Read the link until its `status` is `ready` or `failed`. After `failed` it takes another upload,
    five in all.
    """
    link = await asyncio.to_thread(services.invitations.get, enrolment_id)
    require_open(link)  # before a long upload
    shown = services.languages.consent([STATEMENT], language or link.language)
    async with footage_of(request, services) as footage:
        link = await services.enrolments.submit(
            services.invitations.use, link, footage.consent, footage.files, shown
        )
    return InvitationView.of(link)
