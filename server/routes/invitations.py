"""/v1/enrolments: links by which people enrol themselves."""

import asyncio
from datetime import timedelta
from typing import Annotated

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from server.credentials import STAFF
from server.invitations import require_open
from server.profile_views import InvitationView, NewInvitation
from server.routes.access import Staff, allow
from server.routes.bodies import footage_of, footage_schema, json_body, json_schema
from server.services import Injected, Stored
from server.sessions.store import DAY_SECONDS
from server.tables import Credential

router = APIRouter(prefix="/v1/enrolments", tags=["enrolment links"])


class InvitationRequest(BaseModel, extra="forbid"):
    name: str
    expires_in: int = Field(3 * DAY_SECONDS, ge=1, le=30 * DAY_SECONDS)


@router.post("", status_code=201, openapi_extra=json_schema(InvitationRequest))
def create_link(
    who: Staff,
    wanted: Annotated[InvitationRequest, json_body(InvitationRequest)],
    request: Request,
    stored: Stored,
) -> NewInvitation:
    link = stored.invitations.create(wanted.name, who.name, timedelta(seconds=wanted.expires_in))
    token = stored.credentials.issue_token("invitee", link.id, link.expires_at)
    stored.audit.note(who.name, "enrolment.create", link.id)
    url = f"{request.base_url}enrol#enrolment={link.id}&token={token}"
    return NewInvitation(**dict(InvitationView.of(link)), token=token, url=url)


@router.get("/{enrolment_id}", dependencies=[allow(*STAFF, "invitee")])
def get_link(enrolment_id: str, stored: Stored) -> InvitationView:
    return InvitationView.of(stored.invitations.get(enrolment_id))


@router.post("/{enrolment_id}/upload", status_code=202, openapi_extra=footage_schema())
async def upload(
    who: Annotated[Credential, allow("invitee")],
    enrolment_id: str,
    request: Request,
    services: Injected,
) -> InvitationView:
    stored = services.workspace
    link = await asyncio.to_thread(stored.invitations.get, enrolment_id)
    require_open(link)  # before a long upload
    async with footage_of(request, services) as footage:
        link = await services.enrolments.submit(
            stored.invitations.use, link, footage.consent, footage.files
        )
    await asyncio.to_thread(stored.audit.note, who.name, "profile.create", link.profile_id or "")
    return InvitationView.of(link)
